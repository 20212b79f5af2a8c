package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/preface/preface/internal/analyze"
)

type analyzeCmd struct {
	promptFlags
	Log  string `arg:"" placeholder:"FILE.jsonl" help:"A log with one request body a line, in the order sent, or - for standard input."`
	Path string `help:"The path of requests whose line gives none (default: told from each body's keys)."`
}

func (a *analyzeCmd) Run(c *console) error {
	cfg, err := a.loadOffline()
	if err != nil {
		return err
	}
	log := c.stdin
	if a.Log != "-" {
		f, err := os.Open(a.Log)
		if err != nil {
			return err
		}
		defer f.Close()
		log = f
	}
	report, err := analyze.Run(context.Background(), cfg, transform.NewReader(log, unicode.BOMOverride(transform.Nop)), a.Path)
	if err != nil {
		return fmt.Errorf("%s: %w", a.Log, err)
	}
	for _, fault := range report.Faults {
		c.warn("%s: %s", a.Log, fault)
	}
	if report.Requests+report.Bypassed+report.Continuations == 0 {
		return fmt.Errorf("%s holds no request\n  hint: put one body on each line; for a JSON array, use jq -c '.[]'", a.Log)
	}
	_, err = io.WriteString(c.stdout, report.String())
	return err
}
