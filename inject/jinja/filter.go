package jinja

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

var (
	byAttribute   = optional("attribute", none)
	caseSensitive = optional("case_sensitive", Bool(false))
	reversed      = optional("reverse", Bool(false))

	defaultFilter = builtin{
		params: []param{optional("default_value", String("")), optional("boolean", Bool(false))},
		cheap:  true,
		apply: func(_ *run, v Value, a []Value) Value {
			if v.kind == kindUndefined || a[1].truth() && !v.truth() {
				return a[0]
			}
			return v
		},
	}
	lengthFilter = builtin{accepts: view, cheap: true, apply: func(r *run, v Value, _ []Value) Value {
		r.spend(len(v.s))
		return count(v.length())
	}}
	mapAttribute = builtin{
		params:  []param{required("attribute"), optional("default", none)},
		accepts: generator, returns: generator,
		apply: func(r *run, v Value, a []Value) Value {
			items := slices.Clone(r.each(v))
			for i, item := range items {
				if items[i] = r.follow(item, a[0]); items[i].kind == kindUndefined && a[1].kind != kindNone {
					items[i] = a[1]
				}
			}
			return collect(kindList, items)
		},
	}
)

var filters = map[string]builtin{
	"default": defaultFilter, "d": defaultFilter,
	"length": lengthFilter, "count": lengthFilter,

	"string":     textFilter(func(s string) string { return s }),
	"upper":      textFilter(upper),
	"lower":      textFilter(lower),
	"capitalize": textFilter(capitalize),
	"title":      {apply: func(r *run, v Value, _ []Value) Value { return String(titleWords(r, v.text())) }},
	"trim": {params: []param{optional("chars", none)}, apply: func(_ *run, v Value, a []Value) Value {
		return v.like(strings.TrimFunc(v.text(), cutset(a[0])))
	}},
	"replace": {params: []param{required("old"), required("new"), optional("count", none)}, apply: func(_ *run, v Value, a []Value) Value {
		return String(replace(v.text(), a[0].text(), a[1].text(), a[2]))
	}},
	"indent": {params: []param{optional("width", Int(4)), optional("first", Bool(false)), optional("blank", Bool(false))}, apply: indent},
	"truncate": {
		params: []param{optional("length", Int(255)), optional("killwords", Bool(false)), optional("end", String("...")), optional("leeway", Int(5))},
		apply:  truncate,
	},
	"wordcount": {apply: func(_ *run, v Value, _ []Value) Value {
		n := 0
		for range strings.FieldsFuncSeq(v.text(), func(c rune) bool { return c != '_' && !unicode.IsLetter(c) && !unicode.IsNumber(c) }) {
			n++
		}
		return count(n)
	}},
	"tojson": {params: []param{optional("indent", none)}, apply: func(_ *run, v Value, a []Value) Value {
		var b strings.Builder
		if a[0].kind == kindNone {
			v.toJSON(&b, "", "")
		} else {
			v.toJSON(&b, "\n", strings.Repeat(" ", int(width(a[0]))))
		}
		return Value{s: b.String(), markup: true}
	}},
	"int": {params: []param{optional("default", Int(0))}, apply: toInt},
	"abs": {apply: func(_ *run, v Value, _ []Value) Value {
		n := max(v.integer(), -v.integer())
		return exact(n, n >= 0)
	}},

	"list": {accepts: generator, apply: func(r *run, v Value, _ []Value) Value { return collect(kindList, r.each(v)) }},
	"join": {params: []param{optional("d", String("")), byAttribute}, accepts: generator, apply: func(r *run, v Value, a []Value) Value {
		return join(r.each(v), a[0].text(), func(item Value) string { return r.follow(item, a[1]).text() })
	}},
	"first": {accepts: generator, cheap: true, apply: func(r *run, v Value, _ []Value) Value { return r.end(v, 0) }},
	"last":  {accepts: view, cheap: true, apply: func(r *run, v Value, _ []Value) Value { return r.end(v, -1) }},
	"reverse": {accepts: generator, returns: generator, apply: func(r *run, v Value, _ []Value) Value {
		items := slices.Clone(r.each(v.unmarked()))
		slices.Reverse(items)
		if v.kind == kindString {
			return join(items, "", Value.str)
		}
		return collect(kindList, items)
	}},
	"sort": {params: []param{reversed, caseSensitive, byAttribute}, accepts: generator, apply: func(r *run, v Value, a []Value) Value {
		paths := []Value{a[2]}
		if a[2].kind == kindString {
			paths = split(a[2].s, String(","), -1).items
		}
		return r.sorted(v, a[0].integer() != 0, func(item Value) Value {
			keys := make([]Value, len(paths))
			for i, path := range paths {
				keys[i] = r.sortKey(item, a[1], path)
			}
			return collect(kindList, keys)
		})
	}},
	"dictsort": {params: []param{caseSensitive, optional("by", String("key")), reversed}, apply: func(r *run, v Value, a []Value) Value {
		by := slices.Index([]string{"key", "value"}, a[1].str())
		if by < 0 {
			fail(`dictsort sorts by "key" or "value"`)
		}
		return r.sorted(v.pairs(), a[2].integer() != 0, func(pair Value) Value { return r.sortKey(pair, a[0], count(by)) })
	}},
	"items": {returns: generator, apply: func(_ *run, v Value, _ []Value) Value {
		if v.kind == kindUndefined {
			return List()
		}
		return v.pairs()
	}},
	"unique": {params: []param{caseSensitive, byAttribute}, accepts: generator, returns: generator, apply: unique},
	"min":    extreme(-1),
	"max":    extreme(1),
	"sum": {params: []param{byAttribute, optional("start", Int(0))}, accepts: generator, apply: func(r *run, v Value, a []Value) Value {
		total := a[1]
		for _, item := range r.each(v) {
			total = r.built(add(total, r.follow(item, a[0])))
		}
		return total
	}},

	// These name another filter or a test, so the compiler puts them together.
	"map": {}, "select": {}, "reject": {}, "selectattr": {}, "rejectattr": {},
}

func textFilter(f func(string) string) builtin {
	return builtin{apply: func(_ *run, v Value, _ []Value) Value { return v.like(f(v.text())) }}
}

// end returns v's first (0) or last (-1) element.
func (r *run) end(v Value, i int) Value {
	if v.kind != kindString && !v.isSequence() {
		v = collect(kindList, r.each(v))
	}
	return r.item(v.unmarked(), count(i))
}

// follow looks up a filter's attribute argument: none, an index, or a path such as "address.0".
func (r *run) follow(v, path Value) Value {
	if path.kind == kindNone {
		return v
	}
	if path.kind != kindString {
		return r.item(v, path)
	}
	for part := range strings.SplitSeq(r.read(path).s, ".") {
		r.step(1)
		if n, err := strconv.ParseUint(part, 10, 63); err == nil {
			v = r.item(v, Int(int64(n)))
		} else {
			v = r.item(v, String(part))
		}
	}
	return v
}

func (r *run) sortKey(item, caseSensitive, path Value) Value {
	key := r.read(r.follow(item, path))
	if key.kind == kindString && !caseSensitive.truth() {
		return String(lower(key.s))
	}
	return key
}

func (r *run) sorted(v Value, reverse bool, key func(Value) Value) Value {
	type entry struct{ key, item Value }
	items := slices.Clone(r.each(v))
	entries := make([]entry, len(items))
	for i, item := range items {
		entries[i] = entry{key(item), item}
	}
	slices.SortStableFunc(entries, func(a, b entry) int {
		if reverse {
			a, b = b, a
		}
		r.spend(min(a.key.size(), b.key.size()))
		return compare(a.key, b.key)
	})
	for i, e := range entries {
		items[i] = e.item
	}
	return collect(kindList, items)
}

func unique(r *run, v Value, a []Value) Value {
	var items []Value
	seen := map[Value]bool{}
	for _, item := range r.each(v) {
		key := r.sortKey(item, a[0], a[1])
		if key.compound != nil {
			fail("unique cannot compare %s", key.kind)
		}
		if key.markup = false; key.isNumber() {
			key = Int(key.n)
		}
		if !seen[key] {
			seen[key], items = true, append(items, item)
		}
	}
	return collect(kindList, items)
}

func extreme(sign int) builtin {
	return builtin{params: []param{caseSensitive, byAttribute}, accepts: generator, apply: func(r *run, v Value, a []Value) Value {
		best, bestKey := undefined, undefined
		for i, item := range r.each(v) {
			if key := r.sortKey(item, a[0], a[1]); i == 0 || compare(key, bestKey)*sign > 0 {
				best, bestKey = item, key
			}
		}
		return best
	}}
}

var decimal = regexp.MustCompile(`^[-+]?(\d+(_\d+)*\.?|(\d+(_\d+)*)?\.\d+(_\d+)*)([eE][-+]?\d+(_\d+)*)?$`)

func toInt(r *run, v Value, a []Value) Value {
	if v.isNumber() || v.kind == kindUndefined {
		return Int(v.integer())
	}
	s := strings.TrimSpace(v.s)
	r.step(len(s))
	if strings.ContainsFunc(s, func(c rune) bool { return c > '9' && unicode.IsDigit(c) }) {
		fail("int reads only the digits 0 to 9")
	}
	if !decimal.MatchString(s) {
		return a[0]
	}
	s = strings.ReplaceAll(s, "_", "")
	if n, err := strconv.ParseInt(s, 10, 64); err == nil {
		return Int(n)
	}
	f, err := strconv.ParseFloat(s, 64)
	return exact(int64(f), err == nil && max(f, -f) < 1<<63)
}
