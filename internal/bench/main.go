// Command bench measures preface beside plain nginx and an nginx + Lua prompt
// decorator, all on loopback. It runs on Linux, from anywhere in the checkout.
//
//	go run ./internal/bench         CPU, latency and memory
//	go run ./internal/bench cache   cached prompt tokens on llama.cpp
//
// docs/benchmarks.md gives the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/preface/preface/internal/benchkit"
)

func main() { benchkit.Main("bench", run) }

// run prints Markdown on stdout and progress on stderr.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	dir, err := os.MkdirTemp("", "preface-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	l := &lab{dir: dir, progress: stderr}
	flags := flag.NewFlagSet("bench [cache]", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&l.binary, "binary", "", "measure this preface `file` instead of building one")
	var b benchmark = &speedBenchmark{}
	if len(args) > 0 && args[0] == "cache" {
		b, args = &cacheBenchmark{}, args[1:]
	}
	b.define(flags)
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf(`unexpected argument %q: the only subcommand is "cache", and it comes first`, flags.Arg(0))
	}
	return b.run(ctx, l, stdout)
}

type benchmark interface {
	define(*flag.FlagSet)
	run(ctx context.Context, l *lab, stdout io.Writer) error
}

// choiceFlag defines a flag that narrows *chosen, which starts as all the choices.
func choiceFlag(flags *flag.FlagSet, name string, chosen *[]string, all ...string) {
	*chosen = all
	flags.Func(name, "comma-separated `list` (default "+strings.Join(all, ",")+")", func(list string) error {
		*chosen = nil
		for item := range strings.SplitSeq(list, ",") {
			if !slices.Contains(all, item) {
				return fmt.Errorf("%q is not one of %s", item, strings.Join(all, ", "))
			}
			if !slices.Contains(*chosen, item) {
				*chosen = append(*chosen, item)
			}
		}
		return nil
	})
}
