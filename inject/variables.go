package inject

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/preface/preface/inject/jinja"
	"github.com/preface/preface/inject/scan"
)

// The variables of every template. Those of prompt.vars follow.
const (
	varRole = iota
	varTools
	varOutput
	varTask
	varProfile
	varEpisodes
	varSummary
	varUser
	varClient
	varDataRule
	numFixed
)

var (
	variableNames = [numFixed]string{
		"role", "tools", "output", "current_task", "user_profile", "episodic", "session_summary", "user_id", "client_system", "data_rule",
	}
	variableLayers = [numFixed]Layer{
		LayerRole, LayerTools, LayerOutput, LayerTask, LayerProfile, LayerEpisodes, LayerSummary, LayerVars, LayerClient, LayerDataRule,
	}

	// Reserved lists the names that prompt.vars may not take.
	Reserved = append(slices.Clone(variableNames[:]), "now")
)

type variable struct {
	name  string
	layer Layer
	// plain is set if the template only prints or tests it, so that one rendering serves for every value.
	plain bool
	// typed is set if its text is the JSON of a list, mapping, number or boolean.
	typed bool
	// configured is its value when the request gives none.
	configured value
}

// A value is text that is ready to splice and to measure.
type value struct {
	text, json []byte
	sum        uint64
	// own is set if other conversations may have another.
	own bool
}

func newValue(text string, own bool) value {
	if text == "" {
		return value{}
	}
	b := []byte(text)
	return value{b, scan.AppendEscaped(make([]byte, 0, len(b)+len(b)/8), b), xxh3.Hash(b), own}
}

func (p *Prompt) declareVariables() {
	s := &p.spec
	texts := [numFixed]string{varRole: s.Role, varTools: s.Tools, varOutput: s.Output, varTask: s.Task, varDataRule: s.DataRule}
	for i, name := range variableNames {
		p.variables = append(p.variables, variable{name, variableLayers[i], p.template.Plain(name), false, newValue(texts[i], false)})
	}
	for _, name := range p.varNames() {
		text, isText := s.Vars[name].Text()
		if !isText {
			encoded, _ := json.Marshal(s.Vars[name]) // every configured kind has a JSON form
			text = string(encoded)
		}
		p.variables = append(p.variables, variable{name, LayerVars, isText && p.template.Plain(name), !isText, newValue(text, false)})
	}
}

// forTemplate turns one of the variable's values into what a template reads.
func (v *variable) forTemplate(text []byte) (value jinja.Value, err error) {
	if !v.typed {
		return jinja.String(string(text)), nil
	}
	if json.Unmarshal(text, &value) != nil {
		return value, badRequest("invalid_control", "the variable %q is not text in the configuration, so its value must be JSON: true, false, an integer, a list or an object", v.name)
	}
	return value, nil
}

// appendValues appends the value of each variable for a conversation, leaving the client's text empty.
func (p *Prompt) appendValues(values []value, pin *Pin, user string, m marker) []value {
	for i := range p.variables {
		v := &p.variables[i]
		if values = append(values, v.configured); i < numFixed {
			continue
		}
		if text, given := pin.Vars[v.name]; given {
			values[i] = newValue(text, true)
		}
	}
	if pin.Task != "" {
		values[varTask] = newValue(pin.Task, true)
	}
	if p.template.Uses(variableNames[varUser]) {
		values[varUser] = newValue(user, true)
	}
	values[varProfile] = newValue(m.wrap(pin.Profile), true)
	values[varEpisodes] = newValue(m.wrap(pin.Episodes), true)
	summary := pin.Summary
	if pin.Digest != "" {
		summary = strings.TrimSpace(summary + "\n\n" + pin.Digest)
	}
	values[varSummary] = newValue(m.wrap(summary), true)
	return values
}

// try renders with every layer empty and with every layer filled, to fail at load rather than on a request.
func (p *Prompt) try() error {
	for _, text := range []string{"", "text"} {
		values := p.appendValues(nil, &Pin{Task: text, Profile: text, Episodes: text, Summary: text}, text, marker{})
		values[varClient] = newValue(text, false)
		if _, err := p.render(values, ""); err != nil {
			return err
		}
	}
	return nil
}

// Extra is turn.extra: a template that is rendered for each user turn.
type Extra struct {
	template *jinja.Template
	prompt   *Prompt
}

// CompileExtra prepares text, which may read now, user_id, current_task and
// p's vars. A fault is a *jinja.Error. Blank text gives nil.
func CompileExtra(text string, p *Prompt) (*Extra, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	names := append(p.varNames(), "now", variableNames[varUser], variableNames[varTask])
	template, err := jinja.Compile(inline("turn.extra", text), names)
	if err != nil {
		return nil, err
	}
	e := &Extra{template, p}
	_, err = e.render(&Values{Now: time.Unix(0, 0).UTC()})
	return e, err
}

func (e *Extra) render(v *Values) (string, error) {
	if e == nil {
		return "", nil
	}
	vars := map[string]jinja.Value{
		"now": jinja.Time(v.Now), variableNames[varUser]: jinja.String(v.User), variableNames[varTask]: jinja.String(e.prompt.task(v.Task)),
	}
	for _, declared := range e.prompt.variables[numFixed:] {
		text := declared.configured.text
		if given, ok := v.Vars[declared.name]; ok {
			text = []byte(given)
		}
		var err error
		if vars[declared.name], err = declared.forTemplate(text); err != nil {
			return "", err
		}
	}
	return e.template.Render(vars)
}
