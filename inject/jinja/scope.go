package jinja

import (
	"maps"
	"slices"
	"strings"
)

// binding is what a name stands for. Only values exist when rendering: loops,
// namespaces, macros and imports are resolved at load, and cannot be passed around.
type binding struct {
	name string
	role role
	slot int // a value; for a loop, its index, with its items in the next slot

	input, used bool                // input: one of the caller's variables
	imported    bool                // not passed on by a further import
	members     map[string]*binding // of a namespace or an import
	macro       *macro
}

type role string

const (
	valueRole     role = ""
	loopRole      role = "the loop"
	namespaceRole role = "a namespace"
	macroRole     role = "a macro"
	moduleRole    role = "an import"
)

// scope is a file, block, macro or loop body: what it sets is not seen outside.
type scope struct {
	parent      *scope
	names       map[string]*binding
	outside     map[string]use      // how each name that was found beyond this scope has been used
	held        map[string]*binding // in a module, the copies of outer values
	resets      []reset
	macros      []*macro
	macro       bool
	block       bool
	top         bool // a file's own scope
	module      bool // an imported file's: it sees outer values as they were at the import
	conditional int  // how many ifs enclose the tag being compiled
}

// use is a set of the places from which a name has been read.
type use uint8

const (
	readHere   use = 1 << iota
	readInBody     // of a for, set or filter
	readInMacro
	readElsewhere // in a block or another file
)

// reset gives a slot its value on entry to a scope: another slot's, or undefined if from is -1.
type reset struct{ slot, from int }

func (c *compiler) newSlot() int {
	c.slots++
	return c.slots - 1
}

func (c *compiler) push(parent *scope) *scope {
	c.scope = &scope{parent: parent, names: map[string]*binding{}, outside: map[string]use{}, held: map[string]*binding{}}
	return c.scope
}

// scoped compiles a body in a new scope under parent.
func (c *compiler) scoped(parent *scope, compile func() action) action {
	outer := c.scope
	s := c.push(parent)
	body := compile()
	c.scope = outer
	return func(r *run) {
		r.step(1 + len(s.resets))
		for _, x := range s.resets {
			if x.from < 0 {
				r.slots[x.slot] = undefined
			} else {
				r.slots[x.slot] = r.slots[x.from]
			}
		}
		body(r)
	}
}

// find returns what name stands for in the current scope, or nil.
func (c *compiler) find(name string) *binding { return c.search(c.scope, name, 0) }

func (c *compiler) search(s *scope, name string, how use) *binding {
	if s == nil {
		return nil
	}
	if b, ok := s.names[name]; ok {
		return b
	}
	if s.top && name == "loop" {
		return nil // Jinja2 passes it to another file only sometimes
	}
	next := readInBody
	switch {
	case s.module:
		next = readElsewhere
	case s.macro || how == readInMacro:
		next = readInMacro
	case s.top || s.block || how == readElsewhere:
		next = readElsewhere
	}
	b := c.search(s.parent, name, next)
	if b == nil {
		return nil
	}
	b.used = true
	s.outside[name] |= how
	if s.module && b.role == valueRole {
		c.opaque[name] = true
		if s.held[name] == nil {
			s.held[name] = &binding{name: name, slot: c.newSlot()}
			s.resets = append(s.resets, reset{s.held[name].slot, b.slot})
		}
		return s.held[name]
	}
	return b
}

// resolve is find for a name that must exist.
func (c *compiler) resolve(name string) *binding {
	if b := c.search(c.scope, name, readHere); b != nil {
		return b
	}
	var visible []string
	for s := c.scope; s != nil; s = s.parent {
		visible = slices.AppendSeq(visible, maps.Keys(s.names))
	}
	hint := "there are no variables here"
	switch {
	case slices.Contains(c.variables, name):
		hint = `an imported file sees variables only if the import ends in "with context"`
	case name == "now":
		hint = "the clock belongs in turn.extra: here it would change the prompt and break the provider's cache"
	case name == "loop":
		hint = "loop exists only inside a for in the same file and block; pass on what you need with set"
	case len(c.variables) > 0:
		all := "the variables are " + strings.Join(slices.Sorted(slices.Values(c.variables)), ", ")
		hint = suggest(name, slices.Values(visible), all)
	}
	refuse(hint, "unknown variable %q", name)
	return nil
}

var reservedNames = strings.Fields("true false none True False None loop self super caller varargs kwargs and or not in is if else")

// declare makes b's name stand for b in the current scope.
func (c *compiler) declare(b *binding) *binding {
	s, name := c.scope, b.name
	if slices.Contains(reservedNames, name) {
		refuse("use another name", "%q is reserved", name)
	}
	if how := s.outside[name]; how&readInMacro != 0 || how&(readInBody|readHere) == readInBody {
		// Jinja2 could leave the earlier use undefined.
		refuse("set it before that use, or use another name", "%q is set after a for, set, filter or macro has used it", name)
	}
	old := s.names[name]
	if old == nil && s.conditional > 0 {
		old = c.find(name)
	}
	if old != nil && (old.role != valueRole || b.role != valueRole) {
		refuse("use another name", "%q is already defined", name)
	}
	c.opaque[name] = true
	s.names[name] = b
	return b
}

// assignable returns the slot that name has in the current scope, making one if need be.
func (c *compiler) assignable(name string) int {
	s := c.scope
	if b := s.names[name]; b != nil && b.role == valueRole {
		b.imported = false
		return b.slot
	}
	from := -1
	if s.conditional > 0 { // until the branch runs, the name keeps its outer value
		if outer := c.find(name); outer != nil {
			from = outer.slot
		}
	}
	b := c.declare(&binding{name: name, slot: c.newSlot()})
	s.resets = append(s.resets, reset{b.slot, from})
	return b.slot
}

// assigner binds one name, or unpacks into several.
func (c *compiler) assigner(names []string) func(*run, Value) {
	slots := make([]int, len(names))
	for i, name := range names {
		slots[i] = c.assignable(name)
	}
	if len(slots) == 1 {
		return func(r *run, v Value) { r.slots[slots[0]] = v }
	}
	return func(r *run, v Value) {
		items := r.each(v)
		if len(items) != len(slots) {
			fail("cannot unpack %d values into %d names", len(items), len(slots))
		}
		for i, slot := range slots {
			r.slots[slot] = items[i]
		}
	}
}

func (b *binding) member(name string) *binding {
	m := b.members[name]
	if m == nil {
		refuse(suggest(name, maps.Keys(b.members), ""), "%q has no %q", b.name, name)
	}
	return m
}
