// Package lint finds what makes a valid prompt a worse one, and counts its tokens.
//
// It judges what a template prints, not how it is written: the template is
// rendered with a stand-in for each layer, and each line of the result is traced
// to its source. So includes, blocks and macros need no rules of their own.
package lint

import (
	"cmp"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
)

// Rules names every kind of warning.
var Rules = []string{
	"role-first", "task-last", "empty-heading", "data-label", "data-rule", "unplaced", "screen", "length", "shared-first", "bypass", "setting",
}

// Warning is a finding of one of the Rules.
type Warning struct {
	config.Problem
	Rule string
}

func (w Warning) String() string {
	w.Message = fmt.Sprintf("warning: %s [%s]", w.Message, w.Rule)
	return w.Problem.String()
}

// Report is what Check found.
type Report struct {
	Warnings []Warning
	Prompts  []*Prompt // one for each version
}

// Prompt is the size of one version of the prompt.
type Prompt struct {
	Version string
	Routes  []string
	Size
}

// Check lints each route's prompt and its canary.
func Check(cfg *config.Config, origin config.Origin) (*Report, error) {
	r := &Report{}
	for _, text := range cfg.Warnings {
		r.warn("setting", config.Place{}, text, "")
	}
	// The top level first, since routes inherit from it.
	last := len(cfg.Routes) - 1
	for _, route := range slices.Concat(cfg.Routes[last:], cfg.Routes[:last]) {
		if err := r.prompt(route.Name, route.Policy.Prompt, route, origin.Of(route.Name, false)); err != nil {
			return nil, fmt.Errorf("route %s: %w", route.Name, err)
		}
		if route.Canary != nil {
			name := fmt.Sprintf("%s (canary, %.4g%%)", route.Name, 100*route.CanaryWeight)
			if err := r.prompt(name, route.Canary, route, origin.Of(route.Name, true)); err != nil {
				return nil, fmt.Errorf("route %s: %w", name, err)
			}
		}
		if len(cfg.Clients) == 0 {
			for i := range route.Bypass {
				r.warn("bypass", origin.Of(route.Name, false).Bypass(i), "any caller can choose this bypass, and so go without the prompt",
					"every condition is something that the caller sends; list the callers whom you trust under clients")
			}
		}
	}
	slices.SortStableFunc(r.Warnings, func(a, b Warning) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return r, nil
}

// warn adds a warning, unless a route that shares the line has already drawn it.
func (r *Report) warn(rule string, at config.Place, message, hint string) {
	w := Warning{config.Problem{File: at.File, Line: at.Line, Message: message, Hint: hint}, rule}
	if !slices.Contains(r.Warnings, w) {
		r.Warnings = append(r.Warnings, w)
	}
}

func (r *Report) prompt(name string, p *inject.Prompt, route *config.Route, origin config.Origin) error {
	if i := slices.IndexFunc(r.Prompts, func(seen *Prompt) bool { return seen.Version == p.Version() }); i >= 0 {
		r.Prompts[i].Routes = append(r.Prompts[i].Routes, name)
		return nil
	}
	size, err := measure(p, route.Memory)
	if err != nil {
		return err
	}
	r.Prompts = append(r.Prompts, &Prompt{p.Version(), []string{name}, size})

	t := &template{Report: r, prompt: p, spec: p.Spec(), origin: origin}
	if t.full, err = t.render(); err != nil {
		return err
	}
	t.roleFirst()
	t.taskLast()
	t.dataLabels()
	t.unplaced()
	t.sharedFirst()
	if size.rows > screenRows {
		r.warn("screen", t.passing(screenRows, rows), fmt.Sprintf("the static text takes %d rows of %d columns, and a screen has %d", size.rows, screenColumns, screenRows),
			"a prompt that cannot be read at a glance hides its conflicts; preface eval --ablate shows which lines can go")
	}
	if size.Characters > maxCharacters {
		r.warn("length", t.passing(maxCharacters-(size.Characters-size.staticCharacters), utf8.RuneCountInString),
			fmt.Sprintf("with sample memory the prompt has %d characters, past about %d", size.Characters, maxCharacters),
			"every turn pays for all of it; move reference text into a tool, or cut the lines that preface eval --ablate finds no use for")
	}
	return t.emptyHeadings()
}
