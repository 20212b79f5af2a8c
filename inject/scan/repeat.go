package scan

import "bytes"

// A known value is an object that has been read before.
type known struct {
	text []byte
	sum  uint64
	// depth is how many levels were left to it, and so are enough.
	depth int
}

const (
	maxKnown     = 256
	maxKnownSize = 8 << 10
)

// repeated is value for one that is expected to repeat. Every request of an
// agent has the same schemas in the same order, and they are dense with tokens,
// so each is first compared with the one that was last in its place.
func (d *Doc) repeated(i int) (end int, sum uint64) {
	if d.at(i) != '{' || d.repeats == maxKnown {
		return d.value(i, nil)
	}
	if d.repeats++; d.repeats > len(d.known) {
		d.known = append(d.known, known{})
	}
	k := &d.known[d.repeats-1]
	if len(k.text) > 0 && k.depth <= d.depth && bytes.HasPrefix(d.src[i:], k.text) {
		return i + len(k.text), k.sum
	}
	if end, sum = d.value(i, nil); d.err == nil && end-i <= maxKnownSize {
		*k = known{append(k.text[:0], d.src[i:end]...), sum, d.depth}
	}
	return end, sum
}
