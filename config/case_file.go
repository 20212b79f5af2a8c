package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/unicode/norm"
)

// LoadCases reads a file of cases, or each .yaml and .yml file under a folder,
// in the order of their names. Its error is an [*Error].
func LoadCases(path string) ([]*Case, error) {
	l := &loader{files: fingerprints{}}
	var cases []*Case
	first := map[string]Place{}
	for _, file := range l.caseFiles(path) {
		for _, item := range l.caseNodes(file) {
			c := item.evalCase()
			if other, taken := first[c.Name]; taken && c.Name != "" {
				item.report(fmt.Sprintf("the name %q is taken by the case at %s", c.Name, other), "a baseline finds a case by its name")
			}
			first[c.Name], cases = c.Place, append(cases, c)
		}
	}
	if len(cases) == 0 && len(l.problems) == 0 {
		l.problems = append(l.problems, Problem{File: path, Message: "holds no cases", Hint: casesHint})
	}
	if len(l.problems) > 0 {
		return nil, newError(l.problems, l.files)
	}
	return cases, nil
}

const casesHint = "cases are lists in .yaml files; preface init writes some to start from"

// caseFiles leaves out hidden files, which editors and archivers leave behind.
func (l *loader) caseFiles(path string) (files []string) {
	entries, err := os.ReadDir(path)
	if info, statErr := os.Stat(path); statErr == nil && !info.IsDir() {
		return []string{path}
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		l.problems = append(l.problems, Problem{File: path, Message: "cannot read cases: " + e.Err.Error(), Hint: casesHint})
	}
	for _, e := range entries {
		name := filepath.Join(path, e.Name())
		info, err := os.Stat(name) // of a link's target; the system ends a cycle of links
		switch extension := strings.ToLower(filepath.Ext(name)); {
		case strings.HasPrefix(e.Name(), "."):
		case extension == ".yaml" || extension == ".yml" || err == nil && info.IsDir():
			files = append(files, l.caseFiles(name)...)
		}
	}
	return files
}

// caseNodes returns the cases of a file, each of whose documents is a list of them, or one.
func (l *loader) caseNodes(path string) (cases []node) {
	whole := node{&yaml.Node{}, l, path, "the file"}
	text, err := l.files.readText(path)
	if err != nil {
		whole.report(fmt.Sprintf("cannot read the file: %v", err), "")
		return nil
	}
	budget := maxValues
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		if err := documents.Decode(&doc); errors.Is(err, io.EOF) {
			return cases
		} else if err != nil {
			l.problems = append(l.problems, syntaxProblem(path, string(text), err))
			return nil
		}
		if !bounded(doc.Content[0], maxNesting, &budget) {
			whole.report(fmt.Sprintf("with its aliases expanded, the file has over %d values or %d levels", maxValues, maxNesting),
				"split it, or look for an alias inside its own anchor")
			return nil
		}
		whole.cutShort(doc.Content[0])
		for _, item := range whole.child(doc.Content[0], "case").items() {
			item.name = "case"
			cases = append(cases, item)
		}
	}
}

func (n node) evalCase() *Case {
	c, before := &Case{Place: Place{n.file, n.Line}}, len(n.l.problems)
	fields{
		"name":     set(&c.Name, node.word),
		"section":  set(&c.Section, node.word),
		"route":    set(&c.Route, node.word),
		"profile":  set(&c.Profile, node.facts),
		"episodes": set(&c.Episodes, listOf(node.episode)),
		"summary":  set(&c.Summary, node.text),
		"task":     set(&c.Task, node.text),
		"extra":    set(&c.Extra, node.text),
		"vars":     set(&c.Vars, node.caseVars),
		"tools":    set(&c.Tools, listOf(node.tool)),
		"messages": set(&c.Messages, node.messages),
		"assert":   set(&c.Assert, listOf(node.assertion)),
	}.read(n)
	c.Section = cmp.Or(c.Section, strings.TrimSuffix(filepath.Base(n.file), filepath.Ext(n.file)))
	switch {
	case len(n.l.problems) > before:
	case c.Name == "":
		n.fail("has no name", "say what it expects, as in name: admits a failed lookup")
	case len(c.Messages) == 0:
		n.fail("has no messages", `add messages: [{role: user, content: "..."}]`)
	case len(c.Assert) == 0:
		n.fail("asserts nothing, so it could never fail", "add assert: [{type: contains, value: ...}]")
	}
	return c
}

func (n node) facts() (facts []CaseFact) {
	for _, e := range n.entries() {
		facts = append(facts, CaseFact{e.key.Value, e.value.pairValue()})
	}
	return facts
}

// pairValue reads the value of a key that the user named. In {city: Paris, France}, France is a key with none.
func (n node) pairValue() string {
	if n.null() {
		n.fail("has no value", "put quotes around text that holds a comma or a #")
	}
	return n.text()
}

func (n node) caseVars() map[string]string {
	vars := map[string]string{}
	for _, e := range n.entries() {
		if e.value.Kind == yaml.ScalarNode && e.value.ShortTag() != "!!bool" {
			vars[e.key.Value] = e.value.pairValue()
		} else {
			vars[e.key.Value] = string(e.value.appendJSON(nil))
		}
	}
	return vars
}

func (n node) episode() (e CaseEpisode) {
	if n.Kind == yaml.ScalarNode {
		return CaseEpisode{Text: n.word()}
	}
	before := len(n.l.problems)
	fields{"text": set(&e.Text, node.word), "time": set(&e.Time, node.date)}.read(n)
	if e.Text == "" && len(n.l.problems) == before {
		n.fail("has no text", "write {text: ..., time: 2026-03-01}, or the text alone")
	}
	return e
}

func (n node) date() time.Time {
	return parsed(n, "write 2026-03-01 or 2026-03-01T09:30:00Z", func(s string) (time.Time, bool) {
		t, err := time.Parse(time.RFC3339, s)
		if err != nil {
			t, err = time.Parse(time.DateOnly, s)
		}
		return t, err == nil
	})
}

func (n node) assertion() (a Assertion) {
	var kind, value node
	before := len(n.l.problems)
	if (fields{"type": keep(&kind), "value": keep(&value)}).read(n); len(n.l.problems) > before {
		return a
	}
	if !kind.given() {
		n.fail("has no type", "the types are "+strings.Join(AssertionTypes, ", "))
		return a
	}
	a.Type, a.Not = strings.CutPrefix(strings.ToLower(strings.TrimSpace(kind.text())), "not-")
	switch {
	case !slices.Contains(AssertionTypes, a.Type):
		kind.fail(fmt.Sprintf("cannot be %.40q", kind.Value), "use one of "+strings.Join(AssertionTypes, ", ")+", with or without not-")
	case a.Type == "is-json" && value.given():
		value.fail("is not used: is-json checks no schema", "remove it")
	case a.Type == "is-json", a.Type == "tool-called" && !value.given():
	case !value.given() || len(value.items()) == 0 && value.Kind != yaml.ScalarNode:
		n.fail("has no value", "add the text to look for, as in value: shipped")
	case a.Type != "contains-any" && a.Type != "contains-all":
		a.Values = []string{value.expected()}
	case value.Kind == yaml.SequenceNode:
		a.Values = listOf(node.expected)(value)
	default:
		value.mustBe("a list", "write [one, two]")
	}
	if a.Type == "regex" && len(a.Values) > 0 {
		a.Pattern = value.replyPattern(a.Values[0])
	}
	return a
}

// expected reads text to compare a reply with, in Unicode's composed form.
// The line break that ends a block is not part of it.
func (n node) expected() string {
	switch text := norm.NFC.String(n.text()); {
	case n.Kind != yaml.ScalarNode:
	case text == "":
		n.fail("is empty", "put quotes around text that starts with #, and around null")
	case strings.HasPrefix(text, "file://"):
		n.fail("names a file, which preface does not read", "write the text itself")
	case n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		return strings.TrimRight(text, "\n")
	default:
		return text
	}
	return ""
}

var slashed = regexp.MustCompile(`^/.+/[gimsu]*$`)

func (n node) replyPattern(text string) *regexp.Regexp {
	re, err := regexp.Compile(text)
	if e, ok := errors.AsType[*syntax.Error](err); ok {
		n.fail("is not a regular expression: "+e.Code.String(), `the syntax is RE2, with no lookaround; put \ before a literal ( or [`)
	} else if strings.Contains(text, "\b") {
		n.fail(`holds a backspace, which is what \b means between double quotes`, "use single quotes")
	} else if slashed.MatchString(text) {
		n.fail("is written between slashes", "leave them out and start with (?i) to ignore case; to match a slash at the start, write [/]")
	}
	return re
}
