package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
)

// progressBar is a bar on a terminal, and a line now and then in a log.
type progressBar struct {
	w           io.Writer
	terminal    bool
	done, total int
	shown       time.Time
}

// begin announces a batch of calls, and starts a bar for it.
func (p *progressBar) begin(calls int, purpose string) {
	p.end()
	fmt.Fprintln(p.w, "making", english.Plural(calls, "call", ""), purpose)
	if p.done, p.total, p.shown = 0, calls, time.Now(); p.terminal {
		p.show()
	}
}

func (p *progressBar) step() {
	p.done++
	if since := time.Since(p.shown); since > 15*time.Second || p.terminal && since > 50*time.Millisecond {
		p.show()
	}
}

func (p *progressBar) show() {
	const width = 30
	end := "\n"
	if p.terminal {
		end = "\r"
	}
	fmt.Fprintf(p.w, "[%-*s] %d/%d%s", width, strings.Repeat("=", width*p.done/p.total), p.done, p.total, end)
	p.shown = time.Now()
}

func (p *progressBar) end() {
	if p.terminal && p.total > 0 {
		p.show()
		fmt.Fprintln(p.w)
	}
}
