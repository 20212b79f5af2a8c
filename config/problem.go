package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v4"
)

// Problem is one mistake. It never quotes a value that could be a secret.
type Problem struct {
	File          string // "" for a flag or a variable
	Line          int    // 0 for the whole file
	Message, Hint string
}

func (p Problem) String() string {
	s := p.Message
	switch {
	case p.Line > 0:
		s = fmt.Sprintf("%s:%d: %s", p.File, p.Line, s)
	case p.File != "":
		s = p.File + ": " + s
	}
	if p.Hint != "" {
		s += "\n  hint: " + p.Hint
	}
	return s
}

// Error is every mistake that one attempt to load found.
type Error struct {
	Problems []Problem

	files fingerprints // what the attempt read: a fix will change one of them
}

// newError orders problems by place. Routes inherit the top level's mistakes,
// which are told once.
func newError(problems []Problem, files fingerprints) *Error {
	slices.SortFunc(problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	})
	return &Error{Problems: slices.Compact(problems), files: files}
}

func (e *Error) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// keyHint names the known key that word was probably meant to be, or all of them.
func keyHint(word string, known []string) string {
	word = strings.ToLower(word)
	best, least := "", len(word)/3+2
	for _, k := range known {
		d := levenshtein.ComputeDistance(word, k)
		if len(word) > 2 && strings.HasPrefix(k, word) {
			d = 1
		}
		if d < least {
			best, least = k, d
		}
	}
	if best == "" {
		return "the keys here are " + strings.Join(known, ", ")
	}
	return fmt.Sprintf("the closest known key is %q", best)
}

// slips are what pasting and input methods do to a line of YAML. Most are invisible.
var slips = []struct {
	line *regexp.Regexp
	hint string
}{
	{regexp.MustCompile("(?m)^```"), "remove the lines of ``` that came with a Markdown block"},
	{regexp.MustCompile(`(?m)^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`(?m)^[ -]*(\w+:)?[\x{A0}\x{3000}]`), "replace the no-break or full-width space with a plain one"},
	{regexp.MustCompile(`(?m)^[ -]*\w+：`), "replace the full-width colon with a plain one and a space"},
}

func slipHint(lines string) string {
	for _, s := range slips {
		if s.line.MatchString(lines) {
			return s.hint
		}
	}
	return ""
}

func syntaxProblem(path, text string, err error) Problem {
	p := Problem{File: path, Message: err.Error()}
	if e, ok := errors.AsType[*yaml.LoadError](err); ok {
		p.Line, p.Message = e.Mark.Line, e.Message
		if from := e.ContextMark.Line; from > 0 && from != p.Line {
			p.Message += fmt.Sprintf(" (%s from line %d)", e.ContextMsg, from)
		}
		// The parser often stumbles on the line after the slip.
		lines := strings.Split(text, "\n")
		end := min(p.Line, len(lines))
		p.Hint = slipHint(strings.Join(lines[max(end-3, 0):end], "\n"))
	}
	p.Message = "not valid YAML: " + p.Message
	p.Hint = cmp.Or(p.Hint, `check the indentation, and put quotes around text that holds ": " or starts with one of * & { [ % @`)
	return p
}
