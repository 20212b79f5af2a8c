package jinja

import "slices"

var truthTest = builtin{cheap: true, apply: func(_ *run, v Value, _ []Value) Value { return v }}

// tests are what can follow "is", or be named in select and reject.
var tests = func() map[string]builtin {
	collections := []kind{kindString, kindUndefined, kindList, kindTuple, kindMap}
	t := map[string]builtin{
		"defined":   predicate(func(v Value) bool { return v.kind != kindUndefined }),
		"undefined": ofKind(kindUndefined),
		"none":      ofKind(kindNone),
		"boolean":   ofKind(kindBool),
		"integer":   ofKind(kindInt),
		"number":    ofKind(kindInt, kindBool),
		"string":    ofKind(kindString),
		"mapping":   ofKind(kindMap),
		"iterable":  ofKind(collections...),
		"sequence":  ofKind(collections...),
		"true":      predicate(func(v Value) bool { return v == Bool(true) }),
		"false":     predicate(func(v Value) bool { return v == Bool(false) }),
		"odd":       predicate(func(v Value) bool { return v.integer()%2 != 0 }),
		"even":      predicate(func(v Value) bool { return v.integer()%2 == 0 }),
		"divisibleby": relation("num", func(a, b Value) bool {
			_, remainder := divide(a, b)
			return remainder == 0
		}),
		"in": relation("seq", within),
	}
	for op, names := range map[string][]string{
		"==": {"eq", "equalto"}, "!=": {"ne"}, "<": {"lt", "lessthan"}, "<=": {"le"}, ">": {"gt", "greaterthan"}, ">=": {"ge"},
	} {
		for _, name := range append(names, op) {
			t[name] = relation("the other value", comparisons[op])
		}
	}
	return t
}()

func predicate(holds func(Value) bool) builtin {
	return builtin{cheap: true, apply: func(_ *run, v Value, _ []Value) Value { return Bool(holds(v)) }}
}

func ofKind(kinds ...kind) builtin {
	return predicate(func(v Value) bool { return slices.Contains(kinds, v.kind) })
}

func relation(other string, holds func(a, b Value) bool) builtin {
	return builtin{params: []param{required(other)}, apply: func(_ *run, v Value, a []Value) Value { return Bool(holds(v, a[0])) }}
}
