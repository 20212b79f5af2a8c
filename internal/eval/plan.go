package eval

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/preface/preface/config"
)

// Plan is what one evaluation will run, and what it will compare.
type Plan struct {
	// Notes are for the operator, before the run and in its report.
	Notes []string

	suite   *Suite
	subject Variant
	// The baseline is a run that was saved, or a variant to run now, or neither.
	baselineName string
	saved        *Run
	rival        Variant
	ablations    []*Ablation
}

// Plan plans to run the usual prompt with no baseline, or the canary with the usual prompt as one.
func (s *Suite) Plan(canary bool) (*Plan, error) {
	p := &Plan{Notes: slices.Clone(s.cfg.Warnings), suite: s, subject: s.Current()}
	switch other, exists := p.subject.Canary(); {
	case canary && !exists:
		return nil, errors.New("--canary: the cases' routes have no prompt.canary")
	case canary:
		p.subject, p.rival, p.baselineName = other, p.subject, "the usual prompt"
	case exists:
		p.Notes = append(p.Notes, "prompt.canary is not run; --canary compares it with the usual prompt")
	}
	return p, nil
}

// CompareWith makes a saved run the baseline.
func (p *Plan) CompareWith(name string, saved *Run) error {
	notes, err := p.suite.Differences(saved)
	p.baselineName, p.saved, p.rival, p.Notes = name, saved, nil, append(p.Notes, notes...)
	if saved.Repeat == 1 && p.suite.Repeat > 1 {
		p.Notes = append(p.Notes, "the baseline has one run of each case, so a drop can hide in noise; save it with --repeat too")
	}
	return err
}

// CompareAt makes the usual prompt at a commit the baseline. See [LoadAt].
func (p *Plan) CompareAt(ref, configFile, promptFile string) error {
	if configFile == "" && promptFile == "" {
		return errors.New("--against needs a config file or a template to look up")
	}
	old, err := LoadAt(ref, configFile, promptFile)
	if errors.Is(err, ErrNotAtRef) {
		p.Notes = append(p.Notes, ref+" does not have this prompt yet, so it is no baseline")
		return nil
	} else if err != nil {
		return fmt.Errorf("--against: %w", err)
	}
	p.baselineName, p.rival = ref, p.suite.From(old)
	return nil
}

// Ablate adds a run without each rule line.
func (p *Plan) Ablate(origin config.Origin) (err error) {
	if p.ablations, err = ablate(p.subject, origin); err == nil && len(p.ablations) == 0 {
		return errors.New("--ablate: the prompt has no rule lines of yours to remove")
	}
	return err
}

// variants lists the subject, the rival, which may be empty, and then the ablations.
func (p *Plan) variants() []Variant {
	variants := []Variant{p.subject, p.rival}
	for _, a := range p.ablations {
		variants = append(variants, a.Variant)
	}
	return variants
}

func (p *Plan) purpose() string {
	text := "for " + english.Plural(len(p.suite.cases), "case", "")
	if p.suite.Repeat > 1 {
		text += fmt.Sprintf(", %d times each", p.suite.Repeat)
	}
	if p.rival != nil {
		text += ", also with " + p.baselineName
	}
	if len(p.ablations) > 0 {
		text += ", also without each of " + english.Plural(len(p.ablations), "line", "")
	}
	return text
}

// Run carries the plan out, as [Suite.Run] does, and also returns the subject's
// run, to save. Before each batch of calls it tells begin how many, and what for.
func (p *Plan) Run(ctx context.Context, begin func(calls int, purpose string), progress func()) (*Report, *Run, Usage, error) {
	variants := p.variants()
	calls, gradings := p.suite.calls(variants)
	begin(calls, p.purpose()+toGrade(gradings))
	runs, usage, err := p.suite.Run(ctx, variants, progress)
	if err != nil {
		return nil, nil, usage, err
	}
	if !slices.ContainsFunc(runs, (*Run).spoke) {
		return nil, nil, usage, errors.New("every reply was empty\n  hint: check --model and --api, and that reasoning leaves the model room to answer")
	}
	now, baseline := runs[0], p.saved
	if p.rival != nil {
		baseline = runs[1]
	}

	// settle gives extra runs to each case of v whose drop could still be noise.
	settle := func(v Variant, run, before *Run, when string) error {
		names := Compare(run, before).unsettled()
		if len(names) == 0 {
			return nil
		}
		again := *p.suite
		again.Repeat = extraRuns
		again.cases = slices.DeleteFunc(slices.Clone(again.cases), func(c *config.Case) bool { return !slices.Contains(names, c.Name) })
		calls, gradings := again.calls([]Variant{v})
		begin(calls, "to tell whether the drop of "+someOf(names)+when+" is noise"+toGrade(gradings))
		extra, spent, err := again.Run(ctx, []Variant{v}, progress)
		if usage.add(spent); err != nil {
			return err
		}
		results := run.byName()
		for _, r := range extra[0].Cases {
			results[r.Name].extra = Score{r.Passes, extraRuns}
		}
		return nil
	}
	// The ablations come first: the subject's extra runs are for the gate alone.
	for i, a := range p.ablations {
		if err := settle(a.Variant, runs[2+i], now, " without "+a.Place); err != nil {
			return nil, nil, usage, err
		}
		a.judge(runs[2+i], now)
	}
	if err := settle(p.subject, now, baseline, ""); err != nil {
		return nil, nil, usage, err
	}
	return &Report{now.Model, now.Prompts, p.baselineName, p.Notes, Compare(now, baseline), p.ablations, usage}, now, usage, nil
}

func toGrade(gradings int) string {
	if gradings == 0 {
		return ""
	}
	return fmt.Sprintf(", and up to %d to grade rubrics", gradings)
}
