package jinja

import (
	"maps"
	"slices"
)

func (c *compiler) forTag(t *tag) action {
	args := t.args
	names := args.names()
	args.expect("in")
	var keep action
	item, kept := c.newSlot(), c.newSlot()
	if i := args.find("if"); i >= 0 {
		keep = c.scoped(c.scope, func() action {
			assign := c.assigner(names)
			c.selecting = true
			test := c.condition(parse(args[i+1:]))
			c.selecting = false
			return func(r *run) {
				assign(r, r.slots[item])
				r.slots[kept] = test(r)
			}
		})
		args = args[:i]
	}
	source, _ := c.lazyTerm(parse(args))
	index, all := c.newSlot(), c.newSlot()
	body := c.scoped(c.scope, func() action {
		assign := c.assigner(names)
		c.scope.names["loop"] = &binding{name: "loop", role: loopRole, slot: index}
		body := c.body(t.body)
		return func(r *run) {
			assign(r, r.slots[item])
			body(r)
		}
	})
	var otherwise action
	if len(t.branches) > 0 {
		otherwise = c.scoped(c.scope, func() action { return c.body(t.branches[0].body) })
	}
	at := t.at
	return func(r *run) {
		items := r.each(source(r))
		if keep != nil {
			items = slices.DeleteFunc(slices.Clone(items), func(v Value) bool {
				r.slots[item] = v
				keep(r)
				return !r.slots[kept].truth()
			})
		}
		r.slots[all] = collect(kindList, items)
		for i, v := range items {
			r.at, r.slots[index], r.slots[item] = at, count(i), v
			body(r)
		}
		if len(items) == 0 && otherwise != nil {
			otherwise(r)
		}
	}
}

var loopFields = map[string]func(i int, items []Value) Value{
	"index":     func(i int, _ []Value) Value { return count(i + 1) },
	"index0":    func(i int, _ []Value) Value { return count(i) },
	"revindex":  func(i int, items []Value) Value { return count(len(items) - i) },
	"revindex0": func(i int, items []Value) Value { return count(len(items) - i - 1) },
	"first":     func(i int, _ []Value) Value { return Bool(i == 0) },
	"last":      func(i int, items []Value) Value { return Bool(i == len(items)-1) },
	"length":    func(_ int, items []Value) Value { return count(len(items)) },
	"previtem":  func(i int, items []Value) Value { return itemAt(items, i-1) },
	"nextitem":  func(i int, items []Value) Value { return itemAt(items, i+1) },
}

func loopField(loop *binding, name string) term {
	field := loopFields[name]
	if field == nil {
		refuse(suggest(name, maps.Keys(loopFields), seeDocs), "loop.%s is not supported", name)
	}
	return func(r *run) Value { return field(int(r.slots[loop.slot].n), r.slots[loop.slot+1].items) }
}
