// Command recallbench measures recall through the preface binary's HTTP API:
// how much labelled evidence it finds, and what it adds to a request's latency.
// It reads its data from the folder that PREFACE_TEST_DATA names.
//
//	go run ./internal/recallbench [--postgres URL] [--only quality|latency]
//
// docs/recall.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"

	"github.com/preface/preface/internal/benchkit"
)

func main() { benchkit.Main("recallbench", run) }

// run prints Markdown on stdout and progress on stderr.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("recallbench", flag.ContinueOnError)
	flags.SetOutput(stderr)
	postgres := flags.String("postgres", "", "measure on the database at this `URL` too; use a scratch one")
	binary := flags.String("binary", "", "measure this preface `file` instead of building one")
	only := flags.String("only", "", "run one `part`: quality or latency")
	if err := flags.Parse(args); err != nil {
		return err
	}
	data := os.Getenv("PREFACE_TEST_DATA")
	switch {
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case *only != "" && *only != "quality" && *only != "latency":
		return fmt.Errorf("--only takes quality or latency, not %q", *only)
	case data == "":
		return errors.New("set PREFACE_TEST_DATA to the folder that holds memory/locomo.json (see docs/recall.md)")
	}
	english, err := readLoCoMo(data)
	if err != nil {
		return err
	}
	chinese, err := readMemoryBank(data)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "preface-recallbench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	l, err := newLab(ctx, dir, *binary, *postgres, stderr)
	if err != nil {
		return err
	}
	defer l.upstream.Close()

	fmt.Fprintf(stdout, "%s, %s, %s.\n", benchkit.CPUs(), runtime.GOOS, runtime.Version())
	if *only != "latency" {
		if err := l.reportQuality(ctx, stdout, english, chinese); err != nil {
			return err
		}
	}
	if *only != "quality" {
		return l.reportLatency(ctx, stdout, english, fullLoad)
	}
	return nil
}
