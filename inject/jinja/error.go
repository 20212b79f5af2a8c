package jinja

import (
	"fmt"
	"iter"

	"github.com/agnivade/levenshtein"
)

// Error is a fault in a template. It may quote the template, but never a variable's value.
type Error struct {
	File    string
	Line    int // zero if the fault is the whole file's
	Message string
	Hint    string // what to try; may be empty
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.File + ": " + e.Message
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Message)
}

// position is the tag being read, compiled or run.
type position struct {
	file string
	line int
}

// fail abandons the load or render in progress; catch reports it.
func fail(format string, args ...any) { refuse("", format, args...) }

// refuse is fail with a hint.
func refuse(hint, format string, args ...any) {
	panic(&Error{Message: fmt.Sprintf(format, args...), Hint: hint})
}

// internalError is the message for a panic that fail did not raise.
const internalError = "internal error in the template engine"

// catch, deferred by each entry point, turns a panic into an *Error at the position reached.
func catch(at *position, err *error) {
	p := recover()
	if p == nil {
		return
	}
	e, ok := p.(*Error)
	if !ok {
		e = &Error{Message: internalError}
	}
	e.File, e.Line = at.file, at.line
	*err = e
}

// suggest returns a hint naming the known name nearest to name, or otherwise if none is near.
func suggest(name string, known iter.Seq[string], otherwise string) string {
	best, least := "", min(3, len(name)/2+1)
	for k := range known {
		if max(len(k), len(name)) > 100 {
			continue
		}
		if d := levenshtein.ComputeDistance(name, k); d < least || d == least && k < best {
			best, least = k, d
		}
	}
	if best == "" {
		return otherwise
	}
	return fmt.Sprintf("did you mean %q?", best)
}

const seeDocs = "docs/jinja.md lists what templates can use"
