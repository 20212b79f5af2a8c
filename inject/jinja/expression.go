package jinja

import (
	"github.com/nikolalohinski/gonja/v2/nodes"
)

// shape says what Python object a term would be in Jinja2. Here every one is a list or a
// string, so the others may only be used where the difference cannot be seen.
type shape int

const (
	eager     shape = iota
	view            // range() and a mapping's keys, values and items: these have a length
	generator       // what map, select and the like return
)

func settled(t term, s shape) term {
	if s == view || s == generator {
		refuse("add |list or |join after it", "this sequence is lazy in Jinja2 and can only be looped over")
	}
	return t
}

func constant(v Value) term { return func(*run) Value { return v } }

func evaluate(r *run, terms []term) []Value {
	r.step(len(terms))
	values := make([]Value, len(terms))
	for i, t := range terms {
		values[i] = t(r)
	}
	return values
}

func (c *compiler) term(n nodes.Node) term { return settled(c.lazyTerm(n)) }

func (c *compiler) terms(list []nodes.Expression) []term {
	terms := make([]term, len(list))
	for i, n := range list {
		terms[i] = c.term(n)
	}
	return terms
}

func (c *compiler) lazyTerm(n nodes.Node) (term, shape) {
	defer c.descend()()
	var t term
	s := eager
	switch n := n.(type) {
	case *nodes.Call:
		t, s = c.call(n)
	case *nodes.FilteredExpression:
		t, s = c.lazyTerm(n.Expression)
		t, s = c.filters(t, s, n.Filters)
	default:
		t = c.eagerTerm(n)
	}
	return func(r *run) Value {
		r.step(1)
		return t(r)
	}, s
}

func (c *compiler) eagerTerm(n nodes.Node) term {
	switch n := n.(type) {
	case *nodes.String:
		return constant(String(c.tag.literal(n.Location)))
	case *nodes.Integer:
		return constant(count(n.Val))
	case *nodes.Bool:
		return constant(Bool(n.Val))
	case *nodes.None:
		return constant(none)
	case *nodes.Name:
		c.opaque[n.Name.Val] = true
		return c.variable(n.Name.Val)
	case *nodes.List:
		return c.sequence(kindList, n.Val)
	case *nodes.Tuple:
		return c.sequence(kindTuple, n.Val)
	case *nodes.Dict:
		return c.mapping(n)
	case *nodes.GetAttribute:
		return c.attribute(n)
	case *nodes.GetItem:
		from, key := c.term(n.Node), c.term(n.Arg)
		return func(r *run) Value { return r.item(from(r), key(r)) }
	case *nodes.GetSlice:
		from, bounds := c.term(n.Node), []term{constant(none), constant(none), constant(none)}
		for i, bound := range []nodes.Node{n.Start, n.End, n.Step} {
			if bound != nil {
				bounds[i] = c.term(bound)
			}
		}
		return func(r *run) Value { return r.built(slice(r.read(from(r)), evaluate(r, bounds))) }
	case *nodes.Negation:
		return negate(c.term(n.Term))
	case *nodes.UnaryExpression:
		operand, apply := c.term(n.Term), operators[n.Operator.Val]
		return func(r *run) Value { return apply(Int(0), operand(r)) }
	case *nodes.BinaryExpression:
		return c.binary(n)
	}
	refuse(seeDocs, "unsupported expression")
	return nil
}

func (c *compiler) variable(name string) term {
	if name == "none" {
		return constant(none)
	}
	return load(c.resolve(name))
}

func load(b *binding) term {
	if b.role != valueRole {
		refuse("call it, or use one of its fields", "%q is %s, not a value", b.name, b.role)
	}
	slot := b.slot
	return func(r *run) Value {
		r.step(1)
		return r.slots[slot]
	}
}

// condition compiles a term of which only the truth is used, so that variables in it stay plain.
func (c *compiler) condition(n nodes.Node) term {
	defer c.descend()()
	switch n := n.(type) {
	case *nodes.Name:
		return c.variable(n.Name.Val)
	case *nodes.Negation:
		return negate(c.condition(n.Term))
	case *nodes.BinaryExpression:
		if op := n.Operator.Token.Val; op == "and" || op == "or" && !isChoice(n) {
			return logical(op, c.condition(n.Left), c.condition(n.Right))
		}
	}
	return c.term(n)
}

func negate(t term) term { return func(r *run) Value { return Bool(!t(r).truth()) } }

func logical(op string, left, right term) term {
	decisive := op == "or"
	return func(r *run) Value {
		if v := left(r); v.truth() == decisive {
			return v
		}
		return right(r)
	}
}

func (c *compiler) sequence(k kind, list []nodes.Expression) term {
	items := c.terms(list)
	return func(r *run) Value { return r.built(collect(k, evaluate(r, items))) }
}

func (c *compiler) mapping(n *nodes.Dict) term {
	var keys, values []term
	for _, pair := range n.Pairs {
		keys, values = append(keys, c.term(pair.Key)), append(values, c.term(pair.Value))
	}
	return func(r *run) Value {
		names := make([]string, len(keys))
		for i, key := range keys {
			names[i] = r.read(key(r)).unmarked().str()
		}
		return r.built(Map(names, evaluate(r, values)))
	}
}

// holder returns the loop, namespace, import or macro that n names, or nil.
func (c *compiler) holder(n nodes.Node) *binding {
	if name, ok := n.(*nodes.Name); ok {
		if b := c.find(name.Name.Val); b != nil && b.role != valueRole {
			return b
		}
	}
	return nil
}

func (c *compiler) attribute(n *nodes.GetAttribute) term {
	name := n.Attribute
	switch b := c.holder(n.Node); {
	case b == nil:
	case b.role == loopRole:
		return loopField(b, name)
	case b.role == namespaceRole:
		c.notSelecting()
		fallthrough
	default:
		return load(b.member(name))
	}
	if name == "items" || name == "keys" || name == "values" {
		refuse("write ."+name+"() for the method, or [\""+name+"\"] for the key", ".%s is a method in Jinja2", name)
	}
	from := c.term(n.Node)
	if name == "" {
		index := count(n.Index)
		return func(r *run) Value { return r.item(from(r), index) }
	}
	return func(r *run) Value { return r.attribute(from(r), name) }
}
