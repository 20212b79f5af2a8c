// Package coding undoes HTTP content codings: gzip, zstd, deflate and br.
package coding

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/molecule-man/go-brrr"
)

// Coding is the value of a Content-Encoding header.
type Coding uint8

// Unknown stands for every other value, a list of several codings included.
const (
	Identity Coding = iota
	Gzip
	Zstd
	Deflate
	Brotli
	Unknown
)

// Names lists the codings that can be undone, as Accept-Encoding would.
const Names = "gzip, zstd, deflate, br"

// maxWindow is the largest window that zstd's own tool uses unless forced.
const maxWindow = 128 << 20

// Parse names the coding in a Content-Encoding header, which may be absent.
func Parse(header []byte) Coding {
	if len(header) == 0 {
		return Identity
	}
	switch string(bytes.ToLower(header)) {
	case "identity":
		return Identity
	case "gzip", "x-gzip":
		return Gzip
	case "zstd":
		return Zstd
	case "deflate":
		return Deflate
	case "br":
		return Brotli
	}
	return Unknown
}

// Reader decodes as its source arrives: whatever the sender has flushed can
// be read without waiting for more.
type Reader struct {
	coding  Coding
	source  io.Reader
	decoder io.Reader // nil until the first Read, since opening one waits for its header
	gzip    members
	zstd    *zstd.Decoder
}

var readers = sync.Pool{New: func() any { return new(Reader) }}

// NewReader returns a reader of source, decoded. The caller must Release it.
func (c Coding) NewReader(source io.Reader) *Reader {
	r := readers.Get().(*Reader)
	r.coding, r.source = c, source
	return r
}

func (r *Reader) Read(p []byte) (int, error) {
	if r.decoder == nil {
		decoder, err := r.open()
		if err != nil {
			return 0, err
		}
		r.decoder = decoder
	}
	return r.decoder.Read(p)
}

func (r *Reader) open() (_ io.Reader, err error) {
	switch r.coding {
	case Identity:
		return r.source, nil
	case Gzip:
		return &r.gzip, r.gzip.open(r.source)
	case Zstd:
		if r.zstd == nil {
			// With a concurrency of one it starts no goroutine and reads no further than it must.
			r.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
			if err != nil {
				return nil, err
			}
		}
		return r.zstd, r.zstd.Reset(r.source)
	case Deflate:
		return zlib.NewReader(r.source)
	case Brotli:
		return brrr.NewReader(r.source), nil
	}
	return nil, errors.New("unknown content coding")
}

// members reads gzip. Left to itself, the library keeps the end of one member
// until the next begins, which would hold back a stream with one to an event.
type members struct {
	source  bufio.Reader
	member  gzip.Reader
	between bool
}

func (m *members) open(source io.Reader) error {
	m.source.Reset(source)
	return m.next()
}

func (m *members) next() error {
	err := m.member.Reset(&m.source)
	m.member.Multistream(false)
	m.between = err != nil
	return err
}

func (m *members) Read(p []byte) (int, error) {
	if m.between {
		if err := m.next(); err != nil {
			return 0, err
		}
	}
	n, err := m.member.Read(p)
	if m.between = errors.Is(err, io.EOF); m.between {
		return n, nil
	}
	return n, err
}

// Release frees the reader for reuse.
func (r *Reader) Release() {
	r.source, r.decoder = nil, nil
	readers.Put(r)
}
