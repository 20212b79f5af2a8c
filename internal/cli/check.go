package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
	"github.com/preface/preface/internal/lint"
)

type checkCmd struct {
	promptFlags
	Strict bool     `help:"Fail on warnings too."`
	Ignore []string `placeholder:"RULE" help:"Warnings to leave out, by the name in their brackets."`
	Price  float64  `placeholder:"DOLLARS" help:"The price of a million input tokens, to show costs as money."`
}

// Validate is called by the parser.
func (k *checkCmd) Validate() error {
	for _, rule := range k.Ignore {
		if !slices.Contains(lint.Rules, rule) {
			return fmt.Errorf("--ignore: no rule is called %q; the rules are %s", rule, strings.Join(lint.Rules, ", "))
		}
	}
	if k.Price < 0 {
		return errors.New("--price cannot be negative")
	}
	return nil
}

func (k *checkCmd) Run(c *console) error {
	origin := config.NewOrigin(k.flags(), os.Getenv)
	if origin.File == "" && k.Prompt == "" && strings.TrimSpace(os.Getenv("PREFACE_PROMPT")) == "" {
		return errors.New("there is no " + defaultConfig + " here\n  hint: pass --config or --prompt, or start with preface init")
	}
	cfg, err := k.loadOffline()
	if err != nil {
		return err
	}
	report, err := lint.Check(cfg, origin)
	if err != nil {
		return err
	}
	for _, p := range report.Prompts {
		k.writeSize(c.stdout, p)
	}
	warnings := slices.DeleteFunc(report.Warnings, func(w lint.Warning) bool { return slices.Contains(k.Ignore, w.Rule) })
	for _, w := range warnings {
		if w.File == "" {
			c.warn("%s", w)
		} else {
			fmt.Fprintln(c.stderr, w)
		}
	}
	if len(warnings) == 0 {
		fmt.Fprintln(c.stdout, "valid, with no warnings")
		return nil
	}
	fmt.Fprintf(c.stdout, "valid, with %s\n", english.Plural(len(warnings), "warning", ""))
	if k.Strict {
		return exitStatus(1)
	}
	return nil
}

func (k *checkCmd) writeSize(w io.Writer, p *lint.Prompt) {
	const row, turns = "%-22s %10s %19s\n", 100
	fmt.Fprintf(w, "version %s, on %s\n", p.Version, strings.Join(p.Routes, ", "))
	fmt.Fprintf(w, row, "tokens (o200k_base)", "static", "with sample memory")
	for layer := range inject.NumLayers {
		if p.Static[layer]+p.Full[layer] > 0 {
			fmt.Fprintf(w, row, "  "+layer.String(), humanize.Comma(int64(p.Static[layer])), humanize.Comma(int64(p.Full[layer])))
		}
	}
	amount := func(tokens float64) string {
		if k.Price > 0 {
			return fmt.Sprintf("$%.4f", tokens*k.Price/1e6)
		}
		return humanize.Comma(int64(tokens + 0.5))
	}
	static, staticCached := lint.Cost(p.Static[inject.LayerTotal], turns)
	full, fullCached := lint.Cost(p.Full[inject.LayerTotal], turns)
	fmt.Fprintf(w, row, "100 turns, not cached", amount(static), amount(full))
	fmt.Fprintf(w, row+"\n", "100 turns, cached", amount(staticCached), amount(fullCached))
}
