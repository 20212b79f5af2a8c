package jinja

import (
	"slices"
	"strings"
)

var methods = map[string]builtin{
	"upper":      textMethod(upper),
	"lower":      textMethod(lower),
	"capitalize": textMethod(capitalize),
	"title":      {apply: func(r *run, v Value, _ []Value) Value { return String(titleLetters(r, v.str())) }},
	"strip":      stripMethod(strings.TrimFunc),
	"lstrip":     stripMethod(strings.TrimLeftFunc),
	"rstrip":     stripMethod(strings.TrimRightFunc),
	"startswith": affixMethod(strings.HasPrefix),
	"endswith":   affixMethod(strings.HasSuffix),
	"removeprefix": {params: []param{required("prefix")}, apply: func(_ *run, v Value, a []Value) Value {
		return String(strings.TrimPrefix(v.str(), a[0].str()))
	}},
	"removesuffix": {params: []param{required("suffix")}, apply: func(_ *run, v Value, a []Value) Value {
		return String(strings.TrimSuffix(v.str(), a[0].str()))
	}},
	"replace": {params: []param{required("old"), required("new"), optional("count", Int(-1))}, apply: func(_ *run, v Value, a []Value) Value {
		return String(replace(v.str(), a[0].str(), a[1].str(), a[2]))
	}},
	"split": {params: []param{optional("sep", none), optional("maxsplit", Int(-1))}, apply: func(_ *run, v Value, a []Value) Value {
		return split(v.str(), a[0], a[1].integer())
	}},
	"splitlines": {apply: func(_ *run, v Value, _ []Value) Value {
		var all []string
		for line := range lines(v.str()) {
			all = append(all, line)
			checkItems(len(all))
		}
		return stringList(all)
	}},
	"join": {params: []param{required("items")}, apply: func(r *run, v Value, a []Value) Value {
		return join(r.each(a[0]), v.str(), Value.str)
	}},

	"items":  {returns: view, apply: func(_ *run, v Value, _ []Value) Value { return v.pairs() }},
	"keys":   {returns: view, apply: func(_ *run, v Value, _ []Value) Value { return stringList(v.want(kindMap).keys) }},
	"values": {returns: view, apply: func(_ *run, v Value, _ []Value) Value { return collect(kindList, v.want(kindMap).items) }},
	"get": {params: []param{required("key"), optional("default", none)}, cheap: true, apply: func(r *run, v Value, a []Value) Value {
		if item, ok := v.want(kindMap).lookup(r.read(a[0])); ok {
			return item
		}
		return a[1]
	}},

	"strftime": {params: []param{required("format")}, apply: func(r *run, v Value, a []Value) Value {
		r.step(strings.Count(a[0].str(), "%"))
		return String(strftime(v.clock(), a[0].s, v.kind == kindTime))
	}},
	"isoformat": {apply: func(_ *run, v Value, _ []Value) Value {
		v.clock()
		return String(strings.Replace(v.text(), " ", "T", 1))
	}},
	"date":       {apply: func(_ *run, v Value, _ []Value) Value { return dateOf(v.want(kindTime).time) }},
	"weekday":    {apply: func(_ *run, v Value, _ []Value) Value { return count(weekday(v.clock())) }},
	"isoweekday": {apply: func(_ *run, v Value, _ []Value) Value { return count(weekday(v.clock()) + 1) }},
}

func textMethod(f func(string) string) builtin {
	return builtin{apply: func(_ *run, v Value, _ []Value) Value { return String(f(v.str())) }}
}

func stripMethod(trim func(string, func(rune) bool) string) builtin {
	return builtin{params: []param{optional("chars", none)}, apply: func(_ *run, v Value, a []Value) Value {
		return String(trim(v.str(), cutset(a[0])))
	}}
}

func affixMethod(has func(s, affix string) bool) builtin {
	return builtin{params: []param{required("text")}, apply: func(_ *run, v Value, a []Value) Value {
		s := v.str()
		if a[0].kind == kindTuple {
			a = a[0].items
		}
		return Bool(slices.ContainsFunc(a, func(affix Value) bool { return has(s, affix.str()) }))
	}}
}
