package jinja

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

type kind uint8

const (
	kindString kind = iota
	kindUndefined
	kindNone
	kindBool
	kindInt
	kindList
	kindTuple
	kindMap
	kindTime
	kindDate
)

func (k kind) String() string {
	return [...]string{"a string", "an undefined value", "none", "a boolean", "an integer",
		"a list", "a tuple", "a mapping", "a time", "a date"}[k]
}

// Value is an immutable template value. The zero Value is the empty string.
type Value struct {
	kind   kind
	markup bool // a string from tojson, which Jinja2 marks as HTML and treats differently in a few operations
	n      int64
	s      string
	*compound
}

// compound is the part of a Value that lists, tuples, mappings and times have.
type compound struct {
	items []Value // a mapping's values, in order
	keys  []string
	index map[string]int
	time  time.Time
	bytes int // as if nothing were shared, so it bounds any walk over the value
	depth int
}

var (
	undefined = Value{kind: kindUndefined}
	none      = Value{kind: kindNone}
)

// String returns a string value.
func String(s string) Value { return Value{s: s} }

// Bool returns a boolean value.
func Bool(b bool) Value {
	if b {
		return Value{kind: kindBool, n: 1}
	}
	return Value{kind: kindBool}
}

// Int returns an integer value.
func Int(n int64) Value { return Value{kind: kindInt, n: n} }

// List returns a list of items.
func List(items ...Value) Value { return collect(kindList, slices.Clone(items)) }

// Map returns a mapping that keeps the order of keys, which must be as many as values.
// A repeated key keeps its first place and its last value.
func Map(keys []string, values []Value) Value {
	index := make(map[string]int, len(keys))
	unique, items := make([]string, 0, len(keys)), make([]Value, 0, len(keys))
	keyBytes := 0
	for i, key := range keys {
		if at, ok := index[key]; ok {
			items[at] = values[i]
			continue
		}
		index[key] = len(items)
		unique, items = append(unique, key), append(items, values[i])
		keyBytes += len(key)
	}
	v := collect(kindMap, items)
	v.keys, v.index = unique, index
	v.bytes += keyBytes
	return v
}

// Time returns t, to the second and in its own zone, as a value that behaves as an aware Python datetime.
func Time(t time.Time) Value {
	return Value{kind: kindTime, compound: &compound{time: t.Truncate(time.Second)}}
}

// Text returns the string that v holds, and whether it is a string.
func (v Value) Text() (s string, ok bool) { return v.s, v.kind == kindString }

// collect takes ownership of items.
func collect(k kind, items []Value) Value {
	c := &compound{items: items, depth: 1}
	for _, item := range items {
		c.bytes += itemBytes + item.size()
		if item.compound != nil {
			c.depth = max(c.depth, item.depth+1)
		}
	}
	return Value{kind: k, compound: c}
}

func stringList(texts []string) Value {
	items := make([]Value, len(texts))
	for i, s := range texts {
		items[i] = String(s)
	}
	return collect(kindList, items)
}

// like returns s as a string made from v.
func (v Value) like(s string) Value { return Value{s: s, markup: v.markup} }

// unmarked returns v for an operation in which Jinja2 would treat tojson's result as HTML.
func (v Value) unmarked() Value {
	if v.markup {
		refuse(`add ~ "" after tojson to make it an ordinary string`, "Jinja2 treats the result of tojson as HTML here")
	}
	return v
}

func count(n int) Value { return Int(int64(n)) }

func (v Value) size() int {
	if v.compound != nil {
		return v.bytes
	}
	return len(v.s)
}

func (v Value) isNumber() bool   { return v.kind == kindInt || v.kind == kindBool }
func (v Value) isSequence() bool { return v.kind == kindList || v.kind == kindTuple }
func (v Value) isClock() bool    { return v.kind == kindTime || v.kind == kindDate }

func (v Value) truth() bool {
	if v.compound != nil {
		return len(v.items) > 0 || v.isClock()
	}
	return v.s != "" || v.n != 0
}

func (v Value) want(k kind) Value {
	if v.kind != k {
		fail("expected %s, got %s", k, v.kind)
	}
	return v
}

func (v Value) str() string { return v.want(kindString).s }

func (v Value) integer() int64 {
	if v.kind == kindBool {
		return v.n
	}
	return v.want(kindInt).n
}

// elements returns what a loop over v visits. The caller must not change the slice.
func (v Value) elements() []Value {
	switch v.kind {
	case kindUndefined:
		return nil
	case kindList, kindTuple:
		return v.items
	case kindMap:
		return stringList(v.keys).items
	case kindString:
		checkItems(v.length())
		return stringList(strings.Split(v.s, "")).items
	}
	fail("cannot loop over %s", v.kind)
	return nil
}

func (v Value) length() int {
	switch v.kind {
	case kindUndefined:
		return 0
	case kindString:
		return utf8.RuneCountInString(v.s)
	case kindList, kindTuple, kindMap:
		return len(v.items)
	}
	fail("%s has no length", v.kind)
	return 0
}

func (v Value) get(key string) (Value, bool) {
	if at, ok := v.index[key]; ok {
		return v.items[at], true
	}
	return undefined, false
}

// lookup is get for a key of any kind.
func (v Value) lookup(key Value) (Value, bool) {
	if key.kind == kindList || key.kind == kindMap {
		fail("%s cannot be a key", key.kind)
	}
	item, ok := v.get(key.s)
	return item, ok && key.kind == kindString
}

// pairs returns a mapping's (key, value) tuples.
func (v Value) pairs() Value {
	items := make([]Value, len(v.want(kindMap).items))
	for i, key := range v.keys {
		items[i] = collect(kindTuple, []Value{String(key), v.items[i]})
	}
	return collect(kindList, items)
}

// equal is Python's ==.
func equal(a, b Value) bool {
	switch {
	case a.isNumber() && b.isNumber():
		return a.n == b.n
	case a.kind != b.kind:
		return false
	case a.isSequence():
		return slices.EqualFunc(a.items, b.items, equal)
	case a.isClock():
		return a.time.Equal(b.time)
	case a.kind == kindMap:
		if len(a.keys) != len(b.keys) {
			return false
		}
		for i, key := range a.keys {
			if other, ok := b.get(key); !ok || !equal(a.items[i], other) {
				return false
			}
		}
	}
	return a.s == b.s
}

// compare is Python's ordering.
func compare(a, b Value) int {
	switch {
	case a.isNumber() && b.isNumber():
		return cmp.Compare(a.n, b.n)
	case a.kind != b.kind:
	case a.kind == kindString:
		return strings.Compare(a.s, b.s)
	case a.isClock():
		return a.time.Compare(b.time)
	case a.isSequence():
		for i := range min(len(a.items), len(b.items)) {
			if !equal(a.items[i], b.items[i]) {
				return compare(a.items[i], b.items[i])
			}
		}
		return cmp.Compare(len(a.items), len(b.items))
	}
	fail("cannot order %s and %s", a.kind, b.kind)
	return 0
}
