package jinja

import (
	"slices"

	"github.com/nikolalohinski/gonja/v2/nodes"
	"github.com/nikolalohinski/gonja/v2/tokens"
)

// chained returns n's left operand if it is an operation of the same
// precedence as n, with no brackets around it.
func chained(n *nodes.BinaryExpression) *nodes.BinaryExpression {
	left, ok := n.Left.(*nodes.BinaryExpression)
	if !ok {
		return nil
	}
	a, b := left.Operator.Token, n.Operator.Token
	if a.Col == b.Col && (a.Type == b.Type || comparisons[a.Val] != nil && comparisons[b.Val] != nil) {
		return left
	}
	return nil
}

// flatten returns the operands and operators of the chain that ends in n.
func flatten(n *nodes.BinaryExpression) (operands []nodes.Node, ops []string) {
	var first nodes.Node
	for ; n != nil; n = chained(n) {
		operands, ops, first = append(operands, n.Right), append(ops, n.Operator.Token.Val), n.Left
	}
	operands = append(operands, first)
	slices.Reverse(operands)
	slices.Reverse(ops)
	return operands, ops
}

func isChoice(n *nodes.BinaryExpression) bool {
	_, ops := flatten(n)
	return slices.Contains(ops, "if") || slices.Contains(ops, "else")
}

func (c *compiler) binary(n *nodes.BinaryExpression) term {
	op := n.Operator.Token.Val
	switch {
	case n.Operator.Token.Type == tokens.Or:
		return c.choice(flatten(n))
	case op == "and":
		return logical(op, c.term(n.Left), c.term(n.Right))
	case comparisons[op] != nil:
		return c.comparison(flatten(n))
	case op == "/":
		refuse("use // for a whole number", "the operator / is not supported")
	case operators[op] == nil:
		refuse(seeDocs, "the operator %s is not supported", op)
	}
	if _, ok := n.Left.(*nodes.String); ok && op == "%" {
		refuse("join the parts with ~", "formatting with %% is not supported")
	}
	apply, left, right := operators[op], c.term(n.Left), c.term(n.Right)
	return func(r *run) Value { return r.built(apply(r.read(left(r)), r.read(right(r)))) }
}

// choice compiles operands joined by or, if and else.
func (c *compiler) choice(operands []nodes.Node, ops []string) term {
	defer c.descend()()
	either := func(compile func(nodes.Node) term) term {
		t := compile(operands[0])
		for operands = operands[1:]; len(ops) > 0 && ops[0] == "or"; operands, ops = operands[1:], ops[1:] {
			t = logical("or", t, compile(operands[0]))
		}
		return t
	}
	value := either(c.term)
	if len(ops) == 0 {
		return value
	}
	if ops[0] != "if" {
		fail("syntax error: else without if")
	}
	ops = ops[1:]
	test, otherwise := either(c.condition), constant(undefined)
	if len(ops) > 0 {
		if ops[0] != "else" {
			fail("syntax error: expected else")
		}
		otherwise = c.choice(operands, ops[1:])
	}
	return func(r *run) Value {
		if test(r).truth() {
			return value(r)
		}
		return otherwise(r)
	}
}

// comparison compiles a chain such as a < b <= c.
func (c *compiler) comparison(operands []nodes.Node, ops []string) term {
	terms, holds := []term{c.term(operands[0])}, []func(a, b Value) bool{}
	for i, op := range ops {
		t, s := c.lazyTerm(operands[i+1])
		if i < len(ops)-1 || op != "in" && op != "not in" {
			settled(t, s)
		}
		terms, holds = append(terms, t), append(holds, comparisons[op])
	}
	return func(r *run) Value {
		left := terms[0](r)
		for i, hold := range holds {
			right := terms[i+1](r)
			if !hold(r.read(left), r.read(right)) {
				return Bool(false)
			}
			left = right
		}
		return Bool(true)
	}
}
