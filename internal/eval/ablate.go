package eval

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
	"github.com/preface/preface/inject/jinja"
	"github.com/preface/preface/internal/lint"
)

// Ablation is the prompt without one of its lines.
type Ablation struct {
	Place  string `json:"place"`
	Text   string `json:"text"`
	Tokens int    `json:"tokens"`
	// Skipped is set if the template does not compile without the line. Variant is then empty.
	Skipped bool    `json:"skipped,omitempty"`
	Variant Variant `json:"-"`

	// The cases that, without the line, do worse, lower within noise, and better.
	Breaks  []string `json:"breaks"`
	Lowers  []string `json:"lowers_within_noise,omitempty"`
	Hinders []string `json:"hinders,omitempty"`
}

// rule is a line that the operator wrote, and the prompt without it.
type rule struct {
	place   config.Place
	text    string
	without inject.Spec
}

// ablate returns an Ablation for each rule line of v's prompts. A line that routes share is removed from all at once.
func ablate(v Variant, origin config.Origin) ([]*Ablation, error) {
	var all []*Ablation
	for _, name := range slices.Sorted(maps.Keys(v)) {
		route := v[name]
		rules, err := rulesOf(route.Policy.Prompt, origin.Of(name, route.Policy.Prompt == route.Canary))
		if err != nil {
			return nil, err
		}
		for _, r := range rules {
			place := r.place.String()
			i := slices.IndexFunc(all, func(a *Ablation) bool { return a.Place == place && a.Text == r.text && a.Variant[name] == nil })
			if i < 0 {
				i, all = len(all), append(all, &Ablation{Place: place, Text: r.text, Tokens: lint.Tokens(r.text + "\n"), Variant: Variant{}})
			}
			if p, err := inject.Compile(r.without); err == nil {
				all[i].Variant[name] = withPrompt(route, p)
			}
			all[i].Skipped = len(all[i].Variant) == 0
		}
	}
	return all, nil
}

// isRule leaves out headings, and lines with no words such as rulers and closing tags.
func isRule(text string) bool {
	return strings.ContainsFunc(closingTag.ReplaceAllString(text, ""), unicode.IsLetter) && !lint.IsHeading(text)
}

var (
	closingTag = regexp.MustCompile(`</[\w-]+>`)
	statement  = regexp.MustCompile(`\{%.*?%\}|\{#.*?#\}`)
	// layerOutput prints a built-in variable, whose text is not the line's own.
	layerOutput = regexp.MustCompile(`\{\{[-+]?\s*(` + strings.Join(inject.Reserved, "|") + `)\b.*?\}\}`)
)

func rulesOf(p *inject.Prompt, origin config.Origin) (rules []rule, err error) {
	spec := p.Spec()
	for _, field := range []struct {
		key, variable string
		of            func(*inject.Spec) *string
	}{
		{"role", "role", func(s *inject.Spec) *string { return &s.Role }},
		{"tools", "tools", func(s *inject.Spec) *string { return &s.Tools }},
		{"output", "output", func(s *inject.Spec) *string { return &s.Output }},
		{"task", "current_task", func(s *inject.Spec) *string { return &s.Task }},
	} {
		lines := strings.Split(*field.of(&spec), "\n")
		for i, line := range lines {
			if isRule(line) && (p.Uses(field.variable) || field.key == "task" && spec.TaskInUser) {
				without := spec
				*field.of(&without) = strings.Join(slices.Concat(lines[:i], lines[i+1:]), "\n")
				rules = append(rules, rule{origin.Text(field.key, i), strings.TrimSpace(line), without})
			}
		}
	}
	if spec.Template.Name == "" {
		return rules, nil
	}
	literals, err := jinja.Literals(spec.Template)
	for _, literal := range literals {
		lines := strings.Split(spec.Template.Files[literal.File], "\n")
		i := literal.Number - 1
		text := strings.TrimSpace(statement.ReplaceAllString(lines[i], ""))
		// "Task: {{ current_task }}" is a heading, and "Plan: {{ plan }}" a rule.
		if !isRule(layerOutput.ReplaceAllString(text, "")) || !strings.ContainsFunc(literal.Text, unicode.IsLetter) {
			continue
		}
		// Its tags stay, since they may open or close something on other lines. So do the layers that it prints.
		kept := strings.Join(keptTag.FindAllString(lines[i], -1), "")
		if lines[i] = kept; kept == "" {
			lines = slices.Delete(lines, i, i+1)
		}
		without := spec
		without.Template.Files = maps.Clone(spec.Template.Files)
		without.Template.Files[literal.File] = strings.Join(lines, "\n")
		rules = append(rules, rule{origin.Template(literal.File, literal.Number), text, without})
	}
	return rules, err
}

var keptTag = regexp.MustCompile(statement.String() + "|" + layerOutput.String())

// judge compares the run without the line with that of the whole prompt, by the gate's own rule.
func (a *Ablation) judge(without, whole *Run) {
	names := func(rows []*CaseRow) []string {
		list := []string{}
		for _, r := range rows {
			list = append(list, r.Name)
		}
		return list
	}
	c := Compare(without, whole)
	a.Breaks, a.Lowers, a.Hinders = names(c.with(Worse)), names(c.with(Lower)), names(Compare(whole, without).with(Worse))
}
