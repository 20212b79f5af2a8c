package scan

import "iter"

// Value is a recorded value of a Doc. The zero Value is an absent one, and
// every method that does not return an offset is safe on it.
type Value struct {
	doc *Doc
	n   int32
}

// Kind is a JSON type.
type Kind uint8

// The kinds of value. Other is a number, true or false.
const (
	Absent Kind = iota
	Null
	Other
	String
	Array
	Object
)

func (v Value) node() *node { return &v.doc.nodes[v.n] }

// Kind returns the value's type.
func (v Value) Kind() Kind {
	if v.doc == nil {
		return Absent
	}
	return v.node().kind
}

func kindOf(first byte) Kind {
	switch first {
	case '"':
		return String
	case '[':
		return Array
	case '{':
		return Object
	case 'n':
		return Null
	}
	return Other
}

// Exists reports whether the value is in the document, if only as null.
func (v Value) Exists() bool { return v.doc != nil }

// IsSet reports whether the value is there and not null.
func (v Value) IsSet() bool { return v.Kind() > Null }

// Start returns the offset of the value's first byte.
func (v Value) Start() int { return int(v.node().start) }

// End returns the offset after the value's last byte.
func (v Value) End() int { return int(v.node().end) }

// From returns the offset of a member's key, and otherwise Start.
func (v Value) From() int { return int(v.node().from) }

// Raw returns the value as it was written.
func (v Value) Raw() []byte {
	if v.doc == nil {
		return nil
	}
	return v.doc.src[v.Start():v.End()]
}

// Member returns a member as it was written, key included.
func (v Value) Member() []byte { return v.doc.src[v.From():v.End()] }

// Key returns a member's decoded key.
func (v Value) Key() string {
	d := Doc{src: v.doc.src[v.From():v.Start()]}
	key, _ := d.text(0)
	return string(key)
}

// Text returns a string's decoded text, and nil for any other kind.
func (v Value) Text() []byte {
	if v.doc == nil {
		return nil
	}
	switch n := v.node(); {
	case n.size > 0:
		return v.doc.decoded[n.text : n.text+n.size]
	case n.kind == String:
		return v.doc.src[n.start+1 : n.end-1]
	}
	return nil
}

// Is reports whether the value is the string s.
func (v Value) Is(s string) bool { return string(v.Text()) == s }

// IsTrue reports whether the value is true.
func (v Value) IsTrue() bool { return string(v.Raw()) == "true" }

// Cursor returns a Cursor at the start of a string.
func (v Value) Cursor() Cursor {
	return NewCursor(v.doc.src[v.Start()+1:v.End()-1], len(v.Text()))
}

// Empty reports whether an array or object has nothing in it.
func (v Value) Empty() bool { return v.doc.space(v.Start()+1) == v.End()-1 }

// Get returns the member that the shape calls name.
func (v Value) Get(name string) Value {
	if v.doc == nil {
		return Value{}
	}
	nodes := v.doc.nodes
	for i, end := v.n+1, nodes[v.n].after; i < end; i = nodes[i].after {
		if nodes[i].name == name {
			return Value{v.doc, i}
		}
	}
	return Value{}
}

// Children yields an array's elements or an object's recorded members.
func (v Value) Children() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.doc == nil {
			return
		}
		nodes := v.doc.nodes
		for i, end := v.n+1, nodes[v.n].after; i < end && yield(Value{v.doc, i}); {
			i = nodes[i].after
		}
	}
}

// Items yields an array's elements, or any other set value as the only one.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		i, end := v.n, v.n
		if kind := v.Kind(); kind > Null {
			if end = v.node().after; kind == Array {
				i++
			}
		}
		for i < end && yield(Value{v.doc, i}) {
			i = v.doc.nodes[i].after
		}
	}
}

// Sum is equal for values that differ only in spacing, escapes, and what
// [Keys] and Parse leave out. It is zero for null and absent values.
func (v Value) Sum() uint64 {
	if v.doc == nil {
		return nullSum
	}
	return v.node().sum
}

// SumWithout returns an object's Sum as if it lacked member, which may be absent.
func (v Value) SumWithout(member Value) uint64 {
	if member.doc == nil {
		return v.Sum()
	}
	return v.Sum() - memberSum(member.node().key, member.Sum())
}

// AppendCompact appends the value as JSON with no spacing and no needless
// escapes, so that every spelling of it gives the same text.
func (v Value) AppendCompact(dst []byte) []byte {
	d := Doc{src: v.Raw()}
	for i := d.space(0); i < len(d.src); i = d.space(i) {
		if d.src[i] != '"' {
			dst, i = append(dst, d.src[i]), i+1
			continue
		}
		text, end := d.text(i)
		dst = append(AppendEscaped(append(dst, '"'), text), '"')
		i, d.decoded = end, d.decoded[:0]
	}
	return dst
}
