package jinja

import (
	"math"
	"slices"
	"strings"
)

var comparisons = map[string]func(a, b Value) bool{
	"==":     equal,
	"!=":     func(a, b Value) bool { return !equal(a, b) },
	"<":      func(a, b Value) bool { return compare(a, b) < 0 },
	"<=":     func(a, b Value) bool { return compare(a, b) <= 0 },
	">":      func(a, b Value) bool { return compare(a, b) > 0 },
	">=":     func(a, b Value) bool { return compare(a, b) >= 0 },
	"in":     within,
	"not in": func(a, b Value) bool { return !within(a, b) },
}

var operators = map[string]func(a, b Value) Value{
	"~": func(a, b Value) Value { return String(a.text() + b.text()) },
	"+": add,
	"-": func(a, b Value) Value {
		x, y := a.integer(), b.integer()
		return exact(x-y, (x-y < x) == (y > 0))
	},
	"*": multiply,
	"//": func(a, b Value) Value {
		quotient, _ := divide(a, b)
		return exact(quotient, a.n != math.MinInt64 || b.n != -1)
	},
	"%": func(a, b Value) Value {
		_, remainder := divide(a, b)
		return Int(remainder)
	},
}

func exact(n int64, fits bool) Value {
	if !fits {
		fail("an integer does not fit in 64 bits")
	}
	return Int(n)
}

func within(item, all Value) bool {
	switch all.kind {
	case kindString:
		return strings.Contains(all.s, item.str())
	case kindMap:
		_, ok := all.lookup(item)
		return ok
	}
	return slices.ContainsFunc(all.elements(), func(v Value) bool { return equal(v, item) })
}

func add(a, b Value) Value {
	switch {
	case a.isNumber() && b.isNumber():
		return exact(a.n+b.n, (a.n+b.n > a.n) == (b.n > 0))
	case a.markup || b.markup:
		refuse("use ~", "in Jinja2, + escapes HTML in what is added to the result of tojson")
	case a.kind == kindString && b.kind == kindString:
		return String(a.s + b.s)
	case a.kind == b.kind && a.isSequence():
		return collect(a.kind, slices.Concat(a.items, b.items))
	}
	refuse("~ joins any two values as text", "cannot add %s and %s", a.kind, b.kind)
	return undefined
}

func multiply(a, b Value) Value {
	if a.isNumber() && b.isNumber() {
		n := a.n * b.n
		return exact(n, a.n == 0 || n/a.n == b.n && (a.n != -1 || b.n != math.MinInt64))
	}
	if a.isNumber() {
		a, b = b, a
	}
	times := int(min(max(b.integer(), 0), maxBytes+1))
	checkBytes(a.size() * times)
	if a.isSequence() {
		checkItems(len(a.items) * times)
		return collect(a.kind, slices.Repeat(a.items, times))
	}
	return a.like(strings.Repeat(a.str(), times))
}

// divide rounds down, as Python does.
func divide(a, b Value) (quotient, remainder int64) {
	x, y := a.integer(), b.integer()
	if y == 0 {
		fail("division by zero")
	}
	if x%y != 0 && (x < 0) != (y < 0) {
		return x/y - 1, x%y + y
	}
	return x / y, x % y
}

func itemAt(items []Value, i int) Value {
	if i < 0 || i >= len(items) {
		return undefined
	}
	return items[i]
}

// pythonAttributes are the names under which Jinja2 would find something of Python's, not an undefined value.
var pythonAttributes = map[kind][]string{
	kindMap:   strings.Fields("clear copy fromkeys get items keys pop popitem setdefault update values"),
	kindList:  strings.Fields("append clear copy count extend index insert pop remove reverse sort"),
	kindTuple: strings.Fields("count index"),
	kindString: strings.Fields(`capitalize casefold center count encode endswith expandtabs find format format_map index
		isalnum isalpha isascii isdecimal isdigit isidentifier islower isnumeric isprintable isspace istitle isupper
		join ljust lower lstrip maketrans partition removeprefix removesuffix replace rfind rindex rjust rpartition
		rsplit rstrip split splitlines startswith strip swapcase title translate upper zfill`),
	kindInt: strings.Fields(`as_integer_ratio bit_count bit_length conjugate denominator from_bytes imag is_integer
		numerator real to_bytes`),
}

// attribute is v.name.
func (r *run) attribute(v Value, name string) Value {
	r.spend(len(name))
	k := v.kind
	if k == kindBool {
		k = kindInt
	}
	switch {
	case k == kindUndefined:
		fail("cannot look inside an undefined value")
	case v.isClock():
		return clockField(v, name)
	case strings.HasPrefix(name, "__") || slices.Contains(pythonAttributes[k], name):
		refuse(`call a method with (), and read a key with ["..."]`, "in Jinja2 this name is one of Python's attributes of %s", v.kind)
	case k == kindMap:
		item, _ := v.get(name)
		return item
	}
	return undefined
}

// item is v[key].
func (r *run) item(v, key Value) Value {
	if key.kind == kindString {
		if v.kind == kindMap {
			if item, ok := v.get(r.read(key).s); ok {
				return item
			}
		}
		return r.attribute(v, key.s)
	}
	if v.kind == kindUndefined {
		fail("cannot look inside an undefined value")
	}
	if !key.isNumber() || v.kind != kindString && !v.isSequence() {
		return undefined
	}
	r.spend(len(v.s))
	i := key.n
	if i < 0 {
		i += int64(v.length())
	}
	if v.isSequence() {
		return itemAt(v.items, int(i))
	}
	for _, c := range v.s {
		if i--; i == -1 {
			return v.like(string(c))
		}
	}
	return undefined
}

// slice is v[start:stop:step].
func slice(v Value, bounds []Value) Value {
	if v.isSequence() {
		return collect(v.kind, pick(v.items, bounds))
	}
	return v.like(string(pick([]rune(v.str()), bounds)))
}

func pick[T any](items []T, bounds []Value) []T {
	n, step := int64(len(items)), int64(1)
	if bounds[2].kind != kindNone {
		step = min(max(bounds[2].integer(), -n-1), n+1)
	}
	low, high, ends := int64(0), n, [2]int64{0, n}
	switch {
	case step == 0:
		fail("a slice's step cannot be zero")
	case step < 0:
		low, high, ends = -1, n-1, [2]int64{n - 1, -1}
	}
	for i, bound := range bounds[:2] {
		if bound.kind == kindNone {
			continue
		}
		at := bound.integer()
		if at < 0 {
			at += n
		}
		ends[i] = min(max(at, low), high)
	}
	if step == 1 {
		return items[ends[0]:max(ends[0], ends[1])]
	}
	var picked []T
	for i := ends[0]; step > 0 && i < ends[1] || step < 0 && i > ends[1]; i += step {
		picked = append(picked, items[i])
	}
	return picked
}
