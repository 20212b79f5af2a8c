package jinja

import (
	"slices"

	"github.com/nikolalohinski/gonja/v2/nodes"
)

// macro is compiled at its first call, so that it can use what is defined below it.
type macro struct {
	name      string
	place     place
	params    []string
	defaults  []nodes.Node // nil where there is none
	slots     []int        // the arguments, as the caller left them
	body      action
	compiling bool
}

// omitted stands for an argument that the call left out.
var omitted = Value{kind: kindUndefined, n: 1}

func (c *compiler) macroTag(t *tag) {
	if !c.scope.top || c.scope.conditional > 0 {
		refuse("move it to the top level of the file", "a macro cannot be inside another tag")
	}
	args := t.args
	m := &macro{name: args.name(), place: c.place}
	args.expect("(")
	for !args.take(")") {
		if len(m.params) > 0 {
			args.expect(",")
		}
		param := args.name()
		if len(m.params) == maxDepth || slices.Contains(m.params, param) {
			fail("macro %q has a repeated parameter, or more than %d", m.name, maxDepth)
		}
		var initial nodes.Node
		if args.take("=") {
			end := 0
			for args[end].Col > 1 || args[end].Col == 1 && args[end].Val != "," {
				end++
			}
			initial, args = parse(args[:end]), args[end:]
		}
		m.params, m.defaults, m.slots = append(m.params, param), append(m.defaults, initial), append(m.slots, c.newSlot())
	}
	args.end()
	c.declare(&binding{name: m.name, role: macroRole, macro: m})
	c.scope.macros = append(c.scope.macros, m)
}

func (c *compiler) compileMacro(m *macro) {
	if m.compiling {
		refuse("use a loop", "macro %q calls itself, directly or through others", m.name)
	}
	if m.body != nil {
		return
	}
	at, outer := c.at, c.place
	c.at, c.place = m.place.tag.at, m.place
	c.captured, c.detached, m.compiling = true, true, true
	m.body = c.scoped(c.scope, func() action {
		c.scope.macro = true
		slots, defaults := make([]int, len(m.params)), make([]term, len(m.params))
		for i, param := range m.params {
			slots[i] = c.assignable(param)
		}
		for i, n := range m.defaults {
			if defaults[i] = constant(undefined); n != nil {
				defaults[i] = c.term(n)
			}
		}
		body := c.body(c.tag.body)
		return func(r *run) {
			for i, slot := range slots {
				if arg := r.slots[m.slots[i]]; arg != omitted {
					r.slots[slot] = arg
				}
			}
			for i, slot := range slots {
				if r.slots[m.slots[i]] == omitted {
					r.slots[slot] = defaults[i](r)
				}
			}
			body(r)
		}
	})
	c.at, c.place, m.compiling = at, outer, false
}

func (c *compiler) callMacro(m *macro, call *nodes.Call) term {
	c.notSelecting()
	params := make([]param, len(m.params))
	for i, name := range m.params {
		params[i] = optional(name, omitted)
	}
	args := c.arguments(m.name, params, call.Args, call.Kwargs)
	c.compileMacro(m)
	return func(r *run) Value {
		for i, v := range evaluate(r, args) {
			r.slots[m.slots[i]] = v
		}
		return r.capture(m.body)
	}
}

// notSelecting refuses state in a for's condition, which Jinja2 evaluates between the passes of the loop.
func (c *compiler) notSelecting() {
	if c.selecting {
		refuse("use an if inside the loop", "the condition of a for cannot use a namespace or a macro")
	}
}
