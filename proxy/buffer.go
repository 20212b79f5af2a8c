package proxy

import (
	"errors"
	"io"
	"math/bits"
	"sync"
)

// Buffers are pooled by capacity, in powers of two, so that a small request
// never holds a large one's memory.
const (
	minBufferBits = 12
	maxBufferBits = 23
)

var buffers [maxBufferBits + 1]sync.Pool

var errTooLarge = errors.New("too large")

// buffer is pooled memory. The zero value is empty and ready to use.
type buffer struct {
	b   []byte
	box *[]byte // what the pool holds; it saves an allocation on the way back
}

// reserve makes room for n bytes in all.
func (b *buffer) reserve(n int) {
	if n <= cap(b.b) {
		return
	}
	var next buffer
	if class := max(bits.Len(uint(n-1)), minBufferBits); class > maxBufferBits {
		next.b = make([]byte, 0, n)
	} else if next.box, _ = buffers[class].Get().(*[]byte); next.box != nil {
		next.b = *next.box
	} else {
		next.b, next.box = make([]byte, 0, 1<<class), new([]byte)
	}
	next.b = append(next.b, b.b...)
	b.release()
	*b = next
}

// release empties the buffer. Nothing may use its bytes afterwards.
func (b *buffer) release() {
	if class := bits.Len(uint(cap(b.b))) - 1; b.box != nil && class <= maxBufferBits {
		*b.box = b.b[:0]
		buffers[class].Put(b.box)
	}
	*b = buffer{}
}

// spare is the unused capacity.
func (b *buffer) spare() []byte { return b.b[len(b.b):cap(b.b)] }

// fill reads r to its end, or fails with errTooLarge just past limit. size is
// what r says it holds, or negative; beyond a point, memory follows what arrives.
func (b *buffer) fill(r io.Reader, size, limit int) error {
	b.reserve(max(min(size, 1<<maxBufferBits), 1))
	for {
		if len(b.spare()) == 0 {
			next := min(2*cap(b.b), limit+1)
			if size > len(b.b) {
				next = min(4*cap(b.b), size)
			}
			b.reserve(next)
		}
		n, err := r.Read(b.spare())
		b.b = b.b[:len(b.b)+n]
		switch {
		case len(b.b) > limit:
			return errTooLarge
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}
