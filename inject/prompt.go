package inject

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/preface/preface/inject/jinja"
)

// Spec is everything in the configuration that shapes a conversation's prefix.
// The ledger stores it as JSON, so its fields keep their names.
type Spec struct {
	Role, Tools, Output, Task string
	// Template is the operator's; the zero value means the built-in one.
	Template jinja.Source
	Vars     map[string]jinja.Value
	// Language is "en" or "zh"; empty follows the prompt's text.
	Language                  string
	ReplaceClient, TaskInUser bool
	Moves                     []Move
	// Mark is "auto", "all" or "off".
	Mark     string
	Unmarked []string
	Datamark bool
}

// source is a Spec with preface's own wording filled in, so that a pinned
// conversation keeps its prompt when a new release changes that wording.
type source struct {
	Spec
	BuiltIn  bool
	DataRule string
}

// Prompt is one compiled version of a Spec. It is safe for concurrent use.
type Prompt struct {
	spec      source
	encoded   []byte
	version   string
	words     *words
	template  *jinja.Template
	variables []variable
	moves     []move
	unmarked  Globs
	// transparent leaves the client's system text as it is.
	transparent bool
	skeletons   skeletonCache
}

// Compile prepares s. A fault in the template is a *jinja.Error.
func Compile(s Spec) (*Prompt, error) {
	for _, text := range []*string{&s.Role, &s.Tools, &s.Output, &s.Task} {
		*text = strings.TrimSpace(*text)
	}
	s.Mark = cmp.Or(s.Mark, "auto")
	if s.Language == "" {
		texts := []string{s.Role, s.Tools, s.Output, s.Task}
		for _, file := range s.Template.Files {
			texts = append(texts, jinjaTags.ReplaceAllString(file, ""))
		}
		s.Language = languageOf(texts...)
	}
	w, ok := languages[s.Language]
	if !ok {
		return nil, fmt.Errorf("unknown language %q", s.Language)
	}
	src := source{Spec: s, BuiltIn: s.Template.Name == "", DataRule: w.dataRule}
	if src.BuiltIn {
		src.Template = inline("built-in template", w.template)
	}
	if s.Datamark {
		src.DataRule += w.datamarkRule
	}
	return compile(src)
}

var jinjaTags = regexp.MustCompile(`(?s)\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}`)

func inline(name, text string) jinja.Source {
	return jinja.Source{Name: name, Files: map[string]string{name: text}}
}

// Restore compiles the Source of the prompt that had the given version.
func Restore(version string, encoded []byte) (*Prompt, error) {
	var src source
	if err := json.Unmarshal(encoded, &src); err != nil {
		return nil, fmt.Errorf("read prompt version %s: %w", version, err)
	}
	p, err := compile(src)
	if err != nil {
		return nil, fmt.Errorf("compile prompt version %s: %w", version, err)
	}
	p.version, p.encoded = version, encoded
	return p, nil
}

// Transparent returns a prompt that adds and moves nothing, to measure a client as it is.
func Transparent() (*Prompt, error) {
	p, err := compile(source{Spec: Spec{Template: inline("transparent", "{{ client_system }}"), Language: "en", Mark: "off"}})
	if err == nil {
		p.transparent = true
	}
	return p, err
}

func compile(src source) (p *Prompt, err error) {
	p = &Prompt{spec: src, words: cmp.Or(languages[src.Language], languages["en"])}
	if p.unmarked, err = NewGlobs(src.Unmarked); err != nil {
		return nil, err
	}
	if p.moves, err = compileMoves(src.Moves); err != nil {
		return nil, err
	}
	if p.template, err = jinja.Compile(src.Template, slices.Concat(variableNames[:], p.varNames())); err != nil {
		return nil, err
	}
	p.declareVariables()
	if err := p.try(); err != nil {
		return nil, err
	}
	if p.encoded, err = json.Marshal(src); err != nil {
		return nil, err
	}
	p.version, err = versionOf(src)
	return p, err
}

// versionOf hashes the content of src: renaming the template's file changes nothing.
func versionOf(src source) (string, error) {
	files := maps.Clone(src.Template.Files)
	files[""] = files[src.Template.Name]
	delete(files, src.Template.Name)
	src.Template = jinja.Source{Files: files}
	if len(src.Vars) == 0 {
		src.Vars = nil
	}
	src.Moves, src.Unmarked = append([]Move(nil), src.Moves...), append([]string(nil), src.Unmarked...)
	content, err := json.Marshal(src)
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:6]), err
}

// Version is a hash of the prompt's content.
func (p *Prompt) Version() string { return p.version }

// Source returns what Restore needs. The caller must not change it.
func (p *Prompt) Source() []byte { return p.encoded }

func (p *Prompt) varNames() []string { return slices.Sorted(maps.Keys(p.spec.Vars)) }

// VarName returns the declared variable that a header's name stands for.
// Headers have no case, and some gateways drop those with underscores.
func (p *Prompt) VarName(spelled string) (string, bool) {
	for _, v := range p.variables[numFixed:] {
		if strings.EqualFold(v.name, strings.ReplaceAll(spelled, "-", "_")) {
			return v.name, true
		}
	}
	return "", false
}

// task returns the task in effect when a request asks for the given one, or for none.
func (p *Prompt) task(asked string) string { return cmp.Or(asked, p.spec.Task) }

// Policy is how one route rewrites. Unlike Prompt, the rest of it applies to running conversations at once.
type Policy struct {
	Prompt *Prompt
	Extra  *Extra
	// Keep is "auto", "always" or "never", and Rollout "new", "idle" or "immediate". Empty means "auto" and "idle".
	Keep, Rollout string
	Allow, Deny   Globs
	// Cache adds breakpoints where the API needs them and the client set none.
	Cache       bool
	StreamUsage bool
	// Hosted is set if the upstream is known not to parse chat-template control tokens.
	Hosted bool

	// usual is the route's own prompt, if Prompt is its canary.
	usual *Prompt
}

// WithCanary returns p with canary in the place of its prompt.
func (p *Policy) WithCanary(canary *Prompt) *Policy {
	q := *p
	if q.Prompt, q.usual = canary, p.Prompt; p.Extra != nil {
		q.Extra = &Extra{p.Extra.template, canary}
	}
	return &q
}

// declares reports whether a request may set a variable. A canary refuses none that the usual prompt takes.
func (p *Policy) declares(name string) bool {
	_, ok := p.Prompt.spec.Vars[name]
	if !ok && p.usual != nil {
		_, ok = p.usual.spec.Vars[name]
	}
	return ok
}
