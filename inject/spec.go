package inject

import "github.com/preface/preface/inject/jinja"

// Spec returns what p was compiled from, with its language settled. The caller
// must not write to its maps and slices.
func (p *Prompt) Spec() Spec {
	s := p.spec.Spec
	if p.spec.BuiltIn {
		s.Template = jinja.Source{}
	}
	return s
}

// Template returns the template in effect, which may be the built-in one.
func (p *Prompt) Template() jinja.Source { return p.spec.Template }

// Uses reports whether any branch of the template reads the variable.
func (p *Prompt) Uses(variable string) bool { return p.template.Uses(variable) }

// DataRule returns the text that tells the model what markers mean.
func (p *Prompt) DataRule() string { return p.spec.DataRule }
