package lint

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
	"github.com/preface/preface/inject/jinja"
)

// A layer is a built-in variable of templates.
type layer struct {
	variable string
	// key, if any, sets its text under prompt.
	key                 string
	remembered, perUser bool
}

var (
	role     = &layer{variable: "role", key: "role"}
	task     = &layer{variable: "current_task", key: "task"}
	dataRule = &layer{variable: "data_rule"}
	userID   = &layer{variable: "user_id", perUser: true}

	layers = []*layer{
		role, {variable: "tools", key: "tools"}, {variable: "output", key: "output"}, task, dataRule, userID, {variable: "client_system"},
		{variable: "user_profile", remembered: true, perUser: true},
		{variable: "episodic", remembered: true, perUser: true},
		{variable: "session_summary", remembered: true, perUser: true},
	}
)

// standIn is one character for private use, which changes of case and length leave as it is.
func (l *layer) standIn() string { return string(rune(0x10FF00 + slices.Index(layers, l))) }

// template is one prompt being linted.
type template struct {
	*Report
	prompt *inject.Prompt
	spec   inject.Spec
	origin config.Origin
	full   []line // rendered with all that a request can fill
}

// line is a rendered line.
type line struct {
	jinja.Line
	layers []*layer
}

// text returns what the configuration gives l.
func (t *template) text(l *layer) string {
	if l == dataRule {
		return t.prompt.DataRule()
	}
	if l == task && t.spec.TaskInUser {
		return ""
	}
	return map[string]string{"role": t.spec.Role, "tools": t.spec.Tools, "output": t.spec.Output, "task": t.spec.Task}[l.key]
}

// present reports whether any request can have text in l.
func (t *template) present(l *layer) bool {
	switch {
	case l == task:
		return !t.spec.TaskInUser
	case l.variable == "client_system":
		return !t.spec.ReplaceClient
	}
	return l.key == "" || t.text(l) != ""
}

// render traces the template with a stand-in for each layer that can be present.
func (t *template) render() ([]line, error) { return t.renderWith(t.present) }

func (t *template) renderWith(filled func(*layer) bool) ([]line, error) {
	vars := map[string]jinja.Value{}
	maps.Copy(vars, t.spec.Vars)
	for _, l := range layers {
		if vars[l.variable] = jinja.String(""); filled(l) {
			vars[l.variable] = jinja.String(l.standIn())
		}
	}
	traced, err := jinja.Trace(t.prompt.Template(), vars)
	lines := make([]line, len(traced))
	for i, source := range traced {
		lines[i].Line = source
		for _, l := range layers {
			if strings.Contains(source.Text, l.standIn()) {
				lines[i].layers = append(lines[i].layers, l)
			}
		}
	}
	return lines, err
}

// place is where to edit ln. The built-in template is edited through the keys under prompt.
func (t *template) place(ln line) config.Place {
	if t.spec.Template.Name != "" {
		return t.origin.Template(ln.File, ln.Number)
	}
	for _, l := range ln.layers {
		if l.key != "" {
			return t.origin.Text(l.key, 0)
		}
	}
	return config.Place{File: t.origin.File}
}

// static is ln with the configured text in place of each stand-in.
func (t *template) static(ln line) string {
	text := ln.Text
	for _, l := range ln.layers {
		text = strings.ReplaceAll(text, l.standIn(), t.text(l))
	}
	return text
}

// passing finds the line at which the static text's size passes limit. If that
// line is not the operator's, it is the nearest above that is.
func (t *template) passing(limit int, size func(string) int) (at config.Place) {
	for _, ln := range t.full {
		if here := t.place(ln); here.Line > 0 || at.Line == 0 {
			at = here
		}
		if limit -= size(t.static(ln) + "\n"); limit < 0 && at.Line > 0 {
			break
		}
	}
	return at
}

func (ln line) blank() bool       { return strings.TrimSpace(ln.Text) == "" }
func (ln line) has(l *layer) bool { return slices.Contains(ln.layers, l) }
func (ln line) heading() bool     { return len(ln.layers) == 0 && IsHeading(ln.Text) }

var heading = regexp.MustCompile(`^(#{1,6}(\s.*|[^\x00-\x7f].*)|【[^】]*】([（(].*[)）])?|\[[^\]]*\]|\*\*[^*]{1,60}\*\*|<[\w-]+( [^>]*)?>|[=-]{2,} .* [=-]{2,}|[^.。:：]{1,60}[:：])[:：]?$`)

// IsHeading reports whether a line of a prompt only introduces the text under it.
func IsHeading(text string) bool { return heading.MatchString(strings.TrimSpace(text)) }

// sectionOf returns the index of the heading over line i, or 0.
func sectionOf(lines []line, i int) int {
	for i > 0 && !lines[i].heading() {
		i--
	}
	return i
}

// paragraphAfter returns the first run of text under line i, and none past a heading.
func paragraphAfter(lines []line, i int) []line {
	rest := lines[i+1:]
	for len(rest) > 0 && rest[0].blank() {
		rest = rest[1:]
	}
	if end := slices.IndexFunc(rest, func(ln line) bool { return ln.blank() || ln.heading() }); end >= 0 {
		return rest[:end]
	}
	return rest
}
