package jinja

import (
	"maps"
	"slices"
	"strings"

	"github.com/nikolalohinski/gonja/v2/nodes"
)

// builtin is a filter, test or method. apply gets one argument for each of params.
type builtin struct {
	params  []param
	accepts shape // the laziest subject it takes
	returns shape
	cheap   bool // it neither walks its subject nor builds a value
	apply   func(r *run, v Value, a []Value) Value
}

type param struct {
	name     string
	initial  Value
	required bool
}

func required(name string) param          { return param{name: name, required: true} }
func optional(name string, v Value) param { return param{name: name, initial: v} }

// arguments matches a call's arguments to params.
func (c *compiler) arguments(callee string, params []param, args []nodes.Expression, named map[string]nodes.Expression) []term {
	if len(args) > len(params) {
		refuse(seeDocs, "%s takes at most %d arguments", callee, len(params))
	}
	terms := make([]term, len(params))
	copy(terms, c.terms(args))
	for _, name := range slices.Sorted(maps.Keys(named)) {
		i := slices.IndexFunc(params, func(p param) bool { return p.name == name })
		if i < len(args) {
			refuse(seeDocs, "%s got an unknown or repeated argument %q", callee, name)
		}
		terms[i] = c.term(named[name])
	}
	c.charge(len(params))
	for i, p := range params {
		if terms[i] != nil {
			continue
		}
		if p.required {
			fail("%s needs the argument %q", callee, p.name)
		}
		terms[i] = constant(p.initial)
	}
	return terms
}

func (b builtin) call(r *run, v Value, args []Value) Value {
	r.step(1)
	if b.cheap {
		return b.apply(r, v, args)
	}
	for _, arg := range args {
		r.read(arg)
	}
	return r.built(b.apply(r, r.read(v), args))
}

func (b builtin) bind(subject term, args []term) term {
	return func(r *run) Value { return b.call(r, subject(r), evaluate(r, args)) }
}

func lookup(table map[string]builtin, what, name string) builtin {
	b, ok := table[name]
	if !ok {
		hint := suggest(name, maps.Keys(table), seeDocs)
		if name == "format" {
			hint = "join the parts with ~"
		}
		refuse(hint, "unknown or unsupported %s %q", what, name)
	}
	return b
}

// isGlobal reports whether n names the global function name, and not something that hides it.
func (c *compiler) isGlobal(n nodes.Node, name string) bool {
	id, ok := n.(*nodes.Name)
	return ok && id.Name.Val == name && c.find(name) == nil
}

func (c *compiler) call(n *nodes.Call) (term, shape) {
	if b := c.holder(n.Func); b != nil && b.role == macroRole {
		return c.callMacro(b.macro, n), eager
	}
	switch f := n.Func.(type) {
	case *nodes.GetAttribute:
		return c.method(f, n)
	case *nodes.Name:
		switch {
		case c.isGlobal(f, "super"):
			c.arguments("super", nil, n.Args, n.Kwargs)
			return c.super(), eager
		case c.isGlobal(f, "range"):
			return rangeFunction.bind(constant(none), c.positional("range", rangeFunction, n)), view
		case c.isGlobal(f, "namespace"):
			refuse("write {% set ns = namespace(found=false) %}", "a namespace can only be assigned to a name")
		case f.Name.Val == "now":
			c.resolve("now")
		}
		refuse("define or import a macro above its first use; the only functions are range, namespace and super",
			"unknown function %q", f.Name.Val)
	}
	refuse(seeDocs, "only macros and methods can be called")
	return nil, eager
}

func (c *compiler) positional(name string, b builtin, n *nodes.Call) []term {
	if len(n.Kwargs) > 0 {
		refuse("give them in order, without names", "%s takes no named arguments", name)
	}
	return c.arguments(name, b.params, n.Args, nil)
}

func (c *compiler) method(f *nodes.GetAttribute, n *nodes.Call) (term, shape) {
	name := f.Attribute
	switch b := c.holder(f.Node); {
	case b == nil:
	case b.role == loopRole && name == "cycle" && len(n.Args) > 0 && len(n.Kwargs) == 0:
		choices := c.terms(n.Args)
		return func(r *run) Value { return evaluate(r, choices)[int(r.slots[b.slot].n)%len(choices)] }, eager
	case b.role == moduleRole && b.member(name).role == macroRole:
		return c.callMacro(b.member(name).macro, n), eager
	default:
		refuse(seeDocs, "%s.%s cannot be called like this", b.name, name)
	}
	subject, m := c.term(f.Node), lookup(methods, "method", name)
	if name == "strftime" && len(n.Args) == 1 {
		if format, ok := n.Args[0].(*nodes.String); ok {
			text := c.tag.literal(format.Location)
			c.charge(len(text))
			checkFormat(text)
		}
	}
	return m.bind(func(r *run) Value { return subject(r).unmarked() }, c.positional(name, m, n)), m.returns
}

// filters applies a chain of filters and tests to t.
func (c *compiler) filters(t term, s shape, chain []*nodes.FilterCall) (term, shape) {
	for _, f := range chain {
		b, args := c.filter(f)
		if s > b.accepts {
			settled(t, s)
		}
		t, s = b.bind(t, args), b.returns
	}
	return t, s
}

func (c *compiler) filter(f *nodes.FilterCall) (builtin, []term) {
	var b builtin
	if name, ok := strings.CutPrefix(f.Name, negatedPrefix); ok {
		b = lookup(tests, "test", name)
		holds := b.apply
		b.apply = func(r *run, v Value, a []Value) Value { return Bool(!holds(r, v, a).truth()) }
	} else if name, ok := strings.CutPrefix(f.Name, testPrefix); ok {
		b = lookup(tests, "test", name)
	} else if b = lookup(filters, "filter", f.Name); b.apply == nil {
		return c.higherOrder(f)
	}
	return b, c.arguments(f.Name, b.params, f.Args, f.Kwargs)
}

// higherOrder compiles map and the select family, which name another filter or a test.
func (c *compiler) higherOrder(f *nodes.FilterCall) (builtin, []term) {
	if f.Name == "map" && len(f.Args) == 0 {
		return mapAttribute, c.arguments("map", mapAttribute.params, nil, f.Kwargs)
	}
	args, path := f.Args, constant(none)
	if strings.HasSuffix(f.Name, "attr") {
		if len(args) == 0 {
			fail("%s needs an attribute's name", f.Name)
		}
		args, path = args[1:], c.term(args[0])
	}
	name, inner := f.Name, truthTest
	if len(args) > 0 {
		quoted, ok := args[0].(*nodes.String)
		if !ok {
			fail("%s needs the name of a filter or test in quotes", f.Name)
		}
		name, args = c.tag.literal(quoted.Location), args[1:]
		if f.Name != "map" {
			inner = lookup(tests, "test", name)
		} else if inner = lookup(filters, "filter", name); inner.apply == nil || inner.returns != eager {
			refuse("use a loop", "map cannot apply %s", name)
		}
	}
	mapping, keep := f.Name == "map", strings.HasPrefix(f.Name, "select")
	apply := func(r *run, v Value, a []Value) Value {
		var out []Value
		for _, item := range r.each(v) {
			if result := inner.call(r, r.follow(item, a[0]), a[1:]); mapping {
				out = append(out, result)
			} else if result.truth() == keep {
				out = append(out, item)
			}
		}
		return collect(kindList, out)
	}
	return builtin{accepts: generator, returns: generator, apply: apply},
		append([]term{path}, c.arguments(name, inner.params, args, f.Kwargs)...)
}

var rangeFunction = builtin{
	params: []param{required("start"), optional("stop", omitted), optional("step", Int(1))},
	apply: func(r *run, _ Value, a []Value) Value {
		if a[1] == omitted {
			a[0], a[1] = Int(0), a[0]
		}
		stop, step := a[1].integer(), a[2].integer()
		if step == 0 {
			fail("a range's step cannot be zero")
		}
		var items []Value
		for i := Int(a[0].integer()); step > 0 && i.n < stop || step < 0 && i.n > stop; i = add(i, a[2]) {
			items = append(items, i)
			checkItems(len(items))
		}
		r.step(len(items))
		return collect(kindList, items)
	},
}
