package jinja

import (
	"maps"
	"slices"

	"github.com/nikolalohinski/gonja/v2/nodes"
	"github.com/nikolalohinski/gonja/v2/tokens"
)

// action is a compiled statement, and term a compiled expression.
type (
	action func(*run)
	term   func(*run) Value
)

type compiler struct {
	*loader
	variables []string
	opaque    map[string]bool
	slots     int
	nodes     int
	expanded  int
	depth     int
	open      []string // the files being compiled, outermost first
	place
}

// place is what surrounds the tag being compiled.
type place struct {
	tag       *tag
	scope     *scope
	layout    *layout
	overrides []*tag // the versions of the current block that super() reaches, nearest first
	captured  bool   // output becomes a value instead of going straight to the final text
	detached  bool   // inside a macro, set or filter of this file
	selecting bool   // inside the condition of a for
}

// charge counts compiled nodes, which includes and super() can multiply.
func (c *compiler) charge(nodes int) {
	if c.nodes += nodes; c.nodes > maxNodes {
		fail("the template has more than %d tags and tokens", maxNodes)
	}
}

// descend counts a level of nesting; the caller defers the result.
func (c *compiler) descend() func() {
	if c.depth++; c.depth > maxDepth {
		fail("the template is nested more than %d deep", maxDepth)
	}
	return func() { c.depth-- }
}

func (c *compiler) body(tags []*tag) action {
	at, outer := c.at, c.tag
	var actions []action
	var positions []position
	for _, t := range tags {
		c.at, c.tag = t.at, t
		c.charge(1 + len(t.args))
		if a := c.statement(t); a != nil {
			actions, positions = append(actions, a), append(positions, t.at)
		}
	}
	c.at, c.tag = at, outer
	return func(r *run) {
		for i, a := range actions {
			r.at = positions[i]
			r.step(1)
			a(r)
		}
	}
}

// statement returns nil for a tag that does nothing when rendering.
func (c *compiler) statement(t *tag) action {
	defer c.descend()()
	switch t.name {
	case textTag:
		text := t.text
		return func(r *run) { r.write(text) }
	case outputTag:
		return c.output(parse(t.args))
	case "if":
		return c.ifTag(t)
	case "for":
		return c.forTag(t)
	case "set":
		return c.setTag(t)
	case "filter":
		value := c.filtered(t, append(words{{Type: tokens.Pipe, Val: "|"}}, t.args...))
		return func(r *run) { r.write(value(r).str()) }
	case "macro":
		c.macroTag(t)
		return nil
	case "include":
		return c.includeTag(t)
	case "import", "from":
		return c.importTag(t)
	case "block":
		return c.blockTag(t)
	}
	refuse("put one extends at the top of the file", "extends cannot be repeated, nested or in an imported file")
	return nil
}

func (c *compiler) output(n nodes.Node) action {
	var value term
	if name, ok := n.(*nodes.Name); ok && !c.captured {
		value = c.variable(name.Name.Val)
	} else {
		value = c.term(n)
	}
	return func(r *run) { r.write(value(r).text()) }
}

func (c *compiler) ifTag(t *tag) action {
	type branch struct {
		at   position
		test term // nil for else
		body action
	}
	var branches []branch
	c.scope.conditional++
	for _, part := range append([]*tag{t}, t.branches...) {
		c.at, c.tag = part.at, part
		if part != t {
			c.charge(1 + len(part.args))
		}
		b := branch{at: part.at}
		if part.name != "else" {
			b.test = c.condition(parse(part.args))
		}
		b.body = c.body(part.body)
		branches = append(branches, b)
	}
	c.scope.conditional--
	return func(r *run) {
		for _, b := range branches {
			if r.at = b.at; b.test == nil || b.test(r).truth() {
				b.body(r)
				return
			}
		}
	}
}

func (c *compiler) setTag(t *tag) action {
	args := t.args
	names := args.names()
	field := ""
	if len(names) == 1 && args.take(".") {
		field = args.name()
	}
	var value term
	if args.take("=") {
		tree := parse(args)
		if call, ok := tree.(*nodes.Call); ok && c.isGlobal(call.Func, "namespace") && len(names) == 1 && field == "" {
			return c.namespace(names[0], call)
		}
		value = c.term(tree)
	} else {
		value = c.filtered(t, args)
	}
	if field == "" {
		assign := c.assigner(names)
		return func(r *run) { assign(r, value(r)) }
	}
	space := c.resolve(names[0])
	if space.role != namespaceRole {
		refuse("make one with {% set ns = namespace(found=false) %}", "%q is not a namespace", names[0])
	}
	slot := space.member(field).slot
	return func(r *run) { r.slots[slot] = value(r) }
}

func (c *compiler) namespace(name string, call *nodes.Call) action {
	if len(call.Args) > 0 {
		refuse("write namespace(found=false)", "namespace takes only named values")
	}
	if c.scope.module { // Jinja2 would keep its state from one render to the next
		refuse("make it inside a macro", "an imported file cannot have a namespace at its top level")
	}
	space := &binding{name: name, role: namespaceRole, members: map[string]*binding{}}
	var values []term
	var slots []int
	for _, field := range slices.Sorted(maps.Keys(call.Kwargs)) {
		values = append(values, c.term(call.Kwargs[field]))
		space.members[field] = &binding{name: field, slot: c.newSlot()}
		slots = append(slots, space.members[field].slot)
	}
	c.declare(space)
	return func(r *run) {
		for i, slot := range slots {
			r.slots[slot] = values[i](r)
		}
	}
}

// filtered compiles t's body as a string passed through chain, which is empty or starts with a pipe.
func (c *compiler) filtered(t *tag, chain words) term {
	outer := c.place
	c.captured, c.detached = true, true
	slot := c.newSlot()
	body := c.scoped(c.scope, func() action {
		body := c.body(t.body)
		value := term(func(r *run) Value { return r.capture(body) })
		if len(chain) > 0 {
			tree, ok := parse(append(words{{Type: tokens.Name, Val: "body"}}, chain...)).(*nodes.FilteredExpression)
			if !ok || chain[0].Type != tokens.Pipe {
				unexpected(chain[0])
			}
			value = settled(c.filters(value, eager, tree.Filters))
		}
		return func(r *run) { r.slots[slot] = value(r) }
	})
	c.place = outer
	return func(r *run) Value {
		body(r)
		return r.slots[slot]
	}
}
