package config

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/preface/preface/inject"
	"github.com/preface/preface/inject/jinja"
)

func (n node) language() string {
	if language := oneOf("auto", "en", "zh")(n); language != "auto" {
		return language
	}
	return ""
}

var identifier = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)

// readVars adds to the variables that s inherited.
func (s *settings) readVars(n node) {
	for _, e := range n.entries() {
		switch name := e.key.Value; {
		case !identifier.MatchString(name):
			e.key.report(e.value.name+" is not a name that a template can use", "use letters, digits and underscores")
		case slices.Contains(inject.Reserved, name):
			e.key.report(e.value.name+" takes the name of a built-in variable", "choose another name")
		default:
			vars := map[string]jinja.Value{}
			maps.Copy(vars, s.spec.Vars)
			vars[name] = e.value.variable()
			s.spec.Vars = vars
		}
	}
}

// variable reads a template value. A number that would not print as it was
// written, such as 1.10 or 007, stays text.
func (n node) variable() jinja.Value {
	switch n.Kind {
	case yaml.SequenceNode:
		return jinja.List(listOf(node.variable)(n)...)
	case yaml.MappingNode:
		var keys []string
		var values []jinja.Value
		for _, e := range n.entries() {
			keys, values = append(keys, e.key.Value), append(values, e.value.variable())
		}
		return jinja.Map(keys, values)
	}
	if n.ShortTag() == "!!bool" {
		return jinja.Bool(n.boolean())
	}
	if i, err := strconv.ParseInt(n.Value, 10, 64); err == nil && n.ShortTag() == "!!int" && strconv.FormatInt(i, 10) == n.Value {
		return jinja.Int(i)
	}
	return jinja.String(n.text())
}

// moves returns the rules that have no mistake, so that the rest of the prompt is still checked.
func (n node) moves() (moves []inject.Move) {
	for _, item := range n.items() {
		m, before := inject.Move{As: "extra"}, len(n.l.problems)
		fields{
			"match": set(&m.Match, node.expression),
			"after": set(&m.After, node.expression),
			"as":    set(&m.As, oneOf("extra", "fact", "data")),
		}.read(item)
		if len(n.l.problems) > before {
			continue
		}
		if (m.Match == "") == (m.After == "") {
			item.fail("needs exactly one of match and after", "match moves each match; after moves all that follows one")
		} else if _, err := inject.Compile(inject.Spec{Mark: "auto", Moves: []inject.Move{m}}); err != nil {
			item.fail("is not valid: "+err.Error(), "")
		} else {
			moves = append(moves, m)
		}
	}
	return moves
}

func (n node) expression() string {
	if n.word() == "" {
		return ""
	}
	re, err := regexp.Compile(n.Value)
	if e, ok := errors.AsType[*syntax.Error](err); ok {
		n.fail("is not a regular expression: "+e.Code.String(), `the syntax is RE2, with no lookaround; put \ before a literal ( or [`)
	} else if err == nil && re.MatchString("") {
		n.fail("matches empty text", "make it require at least one character")
	}
	return n.Value
}

// compile builds a route's prompt and its turn.extra.
func (l *loader) compile(s settings) (*inject.Prompt, *inject.Extra) {
	var prompt *inject.Prompt
	if s.template.given() && !s.template.null() {
		prompt = s.template.compileTemplate(s.spec)
	}
	if prompt == nil { // also after a faulty template, to check turn.extra
		var err error
		if prompt, err = inject.Compile(s.spec); err != nil {
			l.problems = append(l.problems, Problem{Message: fmt.Sprintf("route %s: %v", s.route.Name, err)})
			return nil, nil
		}
	}
	if !s.extra.given() {
		return prompt, nil
	}
	extra, err := inject.CompileExtra(s.extra.text(), prompt)
	if err != nil {
		p := s.extra.problem(s.extra.name+": "+err.Error(), "")
		if e, ok := errors.AsType[*jinja.Error](err); ok {
			p = s.extra.problem(s.extra.name+": "+e.Message, e.Hint)
			if s.extra.Style&yaml.LiteralStyle != 0 { // the only style that keeps the file's lines
				p.Line += e.Line
			}
		}
		l.problems = append(l.problems, p)
	}
	return prompt, extra
}

// compileTemplate compiles spec with the template that n names, or returns nil.
func (n node) compileTemplate(spec inject.Spec) *inject.Prompt {
	if strings.Contains(n.Value, "{{") || strings.Contains(strings.TrimSpace(n.Value), "\n") {
		n.fail("must be the path of a file", "save the template in a file of its own")
		return nil
	}
	path := n.path()
	if path == "" {
		return nil
	}
	dir, entry := filepath.Split(path)
	text, err := n.l.files.readText(path)
	if err != nil {
		n.report(fmt.Sprintf("%s: cannot read %s: %v", n.name, path, err), n.pathHint())
		return nil
	}
	if len(bytes.TrimSpace(text)) == 0 {
		n.l.cfg.Warnings = append(n.l.cfg.Warnings, path+" is empty, so the system prompt has none of your text")
	}
	spec.Template, err = jinja.Gather(entry, func(name string) (string, error) {
		if name == entry {
			return string(text), nil
		}
		included, err := n.l.files.readText(filepath.Join(dir, name))
		return string(included), err
	})
	var prompt *inject.Prompt
	if err == nil {
		prompt, err = inject.Compile(spec)
	}
	if e, ok := errors.AsType[*jinja.Error](err); ok {
		n.l.problems = append(n.l.problems, Problem{File: filepath.Join(dir, e.File), Line: e.Line, Message: e.Message, Hint: e.Hint})
	} else if err != nil {
		n.report(n.name+": "+err.Error(), "")
	}
	return prompt
}
