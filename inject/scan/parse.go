// Package scan reads a JSON document in one pass. It validates all of it,
// records the offsets of the values that a [Shape] asks for, decodes their
// strings, and gives each a sum that ignores how it was spelled.
package scan

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"

	"github.com/zeebo/xxh3"
)

const (
	// MaxSize is the largest document that Parse takes.
	MaxSize = 1 << 30
	// MaxValues bounds the recorded values, which take more memory than their text.
	MaxValues = 2_000_000
	// MaxDepth bounds the stack whatever depth the caller allows.
	MaxDepth = 10_000
)

// ErrTooLarge reports a document past MaxSize or MaxValues.
var ErrTooLarge = errors.New("too many messages, parts or tools")

// Error is a fault in the document. It quotes none of the document's text.
type Error struct {
	Offset int
	Reason string
}

func (e *Error) Error() string { return fmt.Sprintf("%s at byte %d", e.Reason, e.Offset) }

// Doc is a parsed document. The zero value is ready, and Parse reuses its memory.
type Doc struct {
	src     []byte
	nodes   []node // in document order, so a value's descendants follow it
	decoded []byte // the text of recorded strings that hold escapes
	depth   int    // levels left
	err     error

	known   []known // from earlier documents
	repeats int     // values so far that are expected to repeat
}

type node struct {
	sum        uint64 // of the value
	key        uint64 // the sum of a member's key
	from       int32  // of the key for a member, otherwise start
	start, end int32
	text, size int32 // a string's place in decoded; size is 0 if it has no escapes
	after      int32 // the first node that is not a descendant
	kind       Kind
	name       string // a member's name in its Keys
}

// Parse reads src, which must stay unchanged while the result is in use.
func (d *Doc) Parse(src []byte, shape *Shape, depth int) (Value, error) {
	if len(src) > MaxSize {
		return Value{}, ErrTooLarge
	}
	*d = Doc{src: src, nodes: d.nodes[:0], decoded: d.decoded[:0], known: d.known, depth: min(depth, MaxDepth)}
	start := d.space(len(src) - len(bytes.TrimPrefix(src, []byte("\ufeff"))))
	if end, _ := d.record(start, start, 0, "", shape); d.err == nil && d.space(end) < len(src) {
		d.fail(end, "text follows the JSON value")
	}
	if d.err != nil {
		return Value{}, d.err
	}
	return Value{d, 0}, nil
}

// Reset forgets the document and returns the bytes of memory that d keeps.
func (d *Doc) Reset() int {
	d.src = nil
	return cap(d.decoded) + cap(d.nodes)*64 + len(d.known)*maxKnownSize
}

// fail notes the first fault and returns the end of input, which stops every loop.
func (d *Doc) fail(at int, reason string) int {
	if d.err == nil {
		if at >= len(d.src) {
			reason = "the JSON ends early"
		}
		d.err = &Error{min(at, len(d.src)), reason}
	}
	return len(d.src)
}

func (d *Doc) space(i int) int {
	for src := d.src; i < len(src) && src[i] <= ' '; i++ {
		if c := src[i]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			break
		}
	}
	return i
}

func (d *Doc) at(i int) byte {
	if i < len(d.src) {
		return d.src[i]
	}
	return 0
}

// record reads the value at i and keeps a node for it.
func (d *Doc) record(from, i int, key uint64, name string, shape *Shape) (end int, sum uint64) {
	n, text, size := len(d.nodes), len(d.decoded), 0
	if n >= MaxValues {
		d.err = ErrTooLarge
		return len(d.src), 0
	}
	d.nodes = append(d.nodes, node{})
	kind := kindOf(d.at(i))
	if kind == String {
		var s []byte
		s, end = d.text(i)
		sum, size = xxh3.Hash(s), len(d.decoded)-text
	} else {
		end, sum = d.value(i, shape)
	}
	v := &d.nodes[n]
	v.sum, v.key, v.from, v.start, v.end = sum, key, int32(from), int32(i), int32(end)
	v.text, v.size, v.after, v.name = int32(text), int32(size), int32(len(d.nodes)), name
	v.kind = kind
	return end, sum
}

// value reads the value at i, recording only what shape asks for inside it.
func (d *Doc) value(i int, shape *Shape) (end int, sum uint64) {
	c := d.at(i)
	if c == '"' {
		kept := len(d.decoded)
		s, end := d.text(i)
		d.decoded = d.decoded[:kept]
		return end, xxh3.Hash(s)
	}
	if c != '{' && c != '[' {
		end = d.scalar(i)
		if c == 'n' {
			return end, nullSum
		}
		return end, ^xxh3.Hash(d.src[i:end])
	}
	if d.depth--; d.depth < 0 {
		return d.fail(i, "the JSON is nested deeper than limits.depth"), 0
	}
	if c == '{' {
		end, sum = d.object(i, shape)
	} else {
		end, sum = d.array(i, shape)
	}
	d.depth++
	return end, sum
}

func (d *Doc) array(i int, shape *Shape) (int, uint64) {
	sum := uint64('[')
	if i = d.space(i + 1); d.at(i) == ']' {
		return i + 1, sum
	}
	for {
		var element uint64
		if shape != nil {
			i, element = d.record(i, i, 0, "", shape)
		} else {
			i, element = d.value(i, nil)
		}
		sum = Mix(sum, element)
		switch i = d.space(i); d.at(i) {
		case ',':
			i = d.space(i + 1)
		case ']':
			return i + 1, sum
		default:
			return d.fail(i, "expected , or ]"), 0
		}
	}
}

// object sums a shaped object without regard to order or to null members, as
// a provider reads its own fields. In any other object, such as a tool's
// schema, order reaches the model and counts.
func (d *Doc) object(i int, shape *Shape) (int, uint64) {
	sum, seen := uint64('{'), uint64(0)
	if i = d.space(i + 1); d.at(i) == '}' {
		return i + 1, sum
	}
	for {
		if d.at(i) != '"' {
			return d.fail(i, "expected a key in double quotes"), 0
		}
		from, kept := i, len(d.decoded)
		var key []byte
		key, i = d.text(i)
		d.decoded = d.decoded[:kept]
		if i = d.space(i); d.at(i) != ':' {
			return d.fail(i, "expected : after a key"), 0
		}
		i = d.space(i + 1)

		var f *field
		if shape != nil {
			var ok bool
			if f, ok = shape.find(key); f != nil && seen&f.bit != 0 && shape.spelling != Lenient {
				return d.fail(from, fmt.Sprintf("duplicate key %q", f.name)), 0
			} else if !ok {
				return d.fail(from, fmt.Sprintf("the key %q is written in the wrong case", f.spelled)), 0
			}
		}
		var keySum, member uint64
		if f == nil || f.bit == 0 {
			keySum = xxh3.Hash(key)
		} else {
			keySum, seen = f.sum, seen|f.bit
		}
		switch {
		case f == nil:
			i, member = d.value(i, nil)
		case f.repeats:
			i, member = d.repeated(i)
		default:
			i, member = d.record(from, i, keySum, f.name, f.shape)
		}
		if shape == nil {
			sum = Mix(sum+keySum, member)
		} else if f == nil || !f.volatile {
			sum += memberSum(keySum, member)
		}

		switch i = d.space(i); d.at(i) {
		case ',':
			i = d.space(i + 1)
		case '}':
			return i + 1, sum
		default:
			return d.fail(i, "expected , or }"), 0
		}
	}
}

// scalar returns the end of the number or literal at i.
func (d *Doc) scalar(i int) int {
	if c := d.at(i); c >= 'a' {
		for _, word := range [...]string{"true", "false", "null"} {
			if end := i + len(word); end <= len(d.src) && string(d.src[i:end]) == word {
				return end
			}
		}
	}
	if d.at(i) == '-' {
		i++
	}
	if d.at(i) == '0' {
		i++
	} else {
		i = d.digits(i, "expected a JSON value")
	}
	if d.at(i) == '.' {
		i = d.digits(i+1, "expected a digit")
	}
	if d.at(i)|0x20 == 'e' {
		if i++; d.at(i) == '+' || d.at(i) == '-' {
			i++
		}
		i = d.digits(i, "expected a digit")
	}
	return i
}

func (d *Doc) digits(i int, missing string) int {
	start := i
	for d.at(i)-'0' < 10 {
		i++
	}
	if i == start {
		return d.fail(i, missing)
	}
	return i
}

const nullSum = 0

func memberSum(key, value uint64) uint64 {
	if value == nullSum {
		return 0
	}
	return Mix(key, value)
}

// Mix combines two sums in order. Stored ledger keys depend on it, and on how
// Parse sums values: neither may change without a migration.
func Mix(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a^0x9e3779b97f4a7c15, b^0xd6e8feb86659fd93)
	return hi ^ lo
}
