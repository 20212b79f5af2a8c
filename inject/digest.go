package inject

import (
	"crypto/sha256"
	"hash"
)

// A markerID is the start of the SHA-256 of a marked text.
type markerID [8]byte

// A digester makes the ids of a request's texts. The zero value is ready.
//
// Hashing is most of what a large request costs, and each round of SHA-256
// waits for the one before. Feeding two hashes by turns lets the processor
// work on both at once, which is about a third faster.
type digester struct {
	lanes [2]struct {
		hash.Hash
		rest []byte
		id   *markerID // nil if the lane is free
	}
	sum [sha256.Size]byte
}

// stride is short enough for one lane's work to still be under way when the other's begins.
const stride = 2 * sha256.BlockSize

// add sets *id to the id of text, by the time that flush returns.
func (d *digester) add(text []byte, id *markerID) {
	a, b := &d.lanes[0], &d.lanes[1]
	if a.id != nil {
		a, b = b, a
	}
	if a.Hash == nil {
		a.Hash = sha256.New()
	}
	if a.rest, a.id = text, id; b.id == nil {
		return
	}
	for len(a.rest) >= stride && len(b.rest) >= stride {
		a.Write(a.rest[:stride])
		b.Write(b.rest[:stride])
		a.rest, b.rest = a.rest[stride:], b.rest[stride:]
	}
	if len(d.lanes[0].rest) < stride {
		d.finish(0)
	} else {
		d.finish(1)
	}
}

func (d *digester) flush() {
	d.finish(0)
	d.finish(1)
}

func (d *digester) finish(lane int) {
	if l := &d.lanes[lane]; l.id != nil {
		l.Write(l.rest)
		copy(l.id[:], l.Sum(d.sum[:0]))
		l.Reset()
		l.rest, l.id = nil, nil
	}
}
