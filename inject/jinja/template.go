// Package jinja renders a subset of Jinja exactly as Jinja2 3.1 does with
// trim_blocks and lstrip_blocks on, and refuses the rest. docs/jinja.md lists the subset.
//
// gonja turns each tag into tokens and each expression into a syntax tree. The
// compiler here is an allow-list over that tree: it resolves every name and
// turns the nodes it knows into closures. gonja's own renderer is not used,
// because it has no limits and its operators are Go's rather than Python's.
//
// The package does no I/O.
package jinja

import (
	"slices"
	"sync"
)

// Template is a compiled template. It is safe for concurrent use.
type Template struct {
	name   string
	body   action
	slots  int
	inputs []*binding      // the variables that are read
	opaque map[string]bool // names that are computed with or rebound
}

// Compile checks every branch of src and prepares it for rendering.
// variables are the names it may read. A fault is an *Error.
func Compile(src Source, variables []string) (*Template, error) {
	return compile(newLoader(src.Name, src.read), src.Name, variables)
}

func compile(l *loader, entry string, variables []string) (t *Template, err error) {
	c := &compiler{loader: l, opaque: map[string]bool{}, variables: variables}
	defer catch(&c.at, &err)
	c.push(nil)
	inputs := make([]*binding, len(variables))
	for i, name := range variables {
		inputs[i] = &binding{name: name, slot: c.newSlot(), input: true}
		c.scope.names[name] = inputs[i]
	}
	body, _ := c.file(entry, c.scope, asTemplate)
	inputs = slices.DeleteFunc(inputs, func(b *binding) bool { return !b.used })
	return &Template{name: entry, body: body, slots: c.slots, inputs: inputs, opaque: c.opaque}, nil
}

// Uses reports whether any branch of the template reads the variable.
func (t *Template) Uses(name string) bool {
	return slices.ContainsFunc(t.inputs, func(b *binding) bool { return b.name == name })
}

// Plain reports whether the variable is unused, or is never rebound and is only tested for
// truth or printed bare, straight to the output. Rendering with one non-empty string and
// replacing it in the output with another is then the same as rendering with the other.
func (t *Template) Plain(name string) bool { return !t.Uses(name) || !t.opaque[name] }

var runs = sync.Pool{New: func() any { return new(run) }}

// Render returns the template's text. A variable missing from vars is the empty string.
// A fault, such as a wrong type or a limit passed, is an *Error.
func (t *Template) Render(vars map[string]Value) (text string, err error) {
	r := runs.Get().(*run)
	defer r.release()
	defer catch(&r.at, &err)
	r.at = position{file: t.name}
	r.slots = slices.Grow(r.slots, t.slots)[:t.slots]
	for _, b := range t.inputs {
		r.slots[b.slot] = vars[b.name]
	}
	t.body(r)
	return string(r.out), nil
}

func (r *run) release() {
	const maxPooled = 256 << 10
	if cap(r.out) <= maxPooled {
		clear(r.slots)
		*r = run{slots: r.slots[:0], out: r.out[:0]}
		runs.Put(r)
	}
}
