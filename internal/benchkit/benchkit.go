// Package benchkit holds what the benchmark commands share.
package benchkit

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
)

// Main calls run with a context that a signal ends, and exits with 1 if it fails.
func Main(name string, run func(ctx context.Context, args []string, stdout, stderr io.Writer) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, name+":", err)
		os.Exit(1)
	}
}

// Table prints a Markdown table, or nothing if there are no rows.
func Table(w io.Writer, title string, header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(w, "\n**%s**\n\n| %s |\n|---%s|\n", title, strings.Join(header, " | "), strings.Repeat("|--:", len(header)-1))
	for _, row := range rows {
		fmt.Fprintf(w, "| %s |\n", strings.Join(row, " | "))
	}
}

// CPUs gives the processor's model and count. Only Linux names the model; elsewhere it is the architecture.
func CPUs() string {
	return fmt.Sprintf("%s, %d CPUs", cmp.Or(ProcField("/proc/cpuinfo", "model name"), runtime.GOARCH), runtime.NumCPU())
}

// ProcField returns the first value of a "name: value" line in a file, or "".
func ProcField(file, name string) string {
	text, _ := os.ReadFile(file)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
