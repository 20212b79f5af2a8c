package upstream

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/valyala/fasthttp"
)

const (
	// smallReader is the read buffer that an open reply normally holds.
	smallReader = 8 << 10
	// MaxHeader is the largest reply header block accepted.
	MaxHeader = 256 << 10
	// maxInterim bounds the 1xx replies skipped before the real one.
	maxInterim = 100
)

// Lengths of a body, as fasthttp spells them, other than a count of bytes.
const (
	Chunked    = -1
	UntilClose = -2
)

var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, smallReader) }}

// source is a Call's connection as its buffered reader sees it.
type source Call

func (s *source) Read(p []byte) (int, error) {
	if s.BeforeWait != nil {
		if s.readErr = s.BeforeWait(); s.readErr != nil {
			return 0, s.readErr
		}
	}
	n, err := s.conn.stream.Read(p)
	if err != nil {
		s.readErr = err
	}
	return n, err
}

func (c *Call) openReader() {
	c.reader = readers.Get().(*bufio.Reader)
	c.reader.Reset((*source)(c))
}

func (c *Call) readHead() error {
	for range maxInterim {
		err := c.header.Read(c.reader)
		if err == nil {
			if status := c.header.StatusCode(); status >= fasthttp.StatusOK || status == fasthttp.StatusSwitchingProtocols {
				return nil
			}
			continue
		}
		if _, full := errors.AsType[*fasthttp.ErrSmallBuffer](err); !full {
			return c.readFailure()
		}
		if c.reader.Size() == MaxHeader {
			return fmt.Errorf("%w: its headers exceed %d KiB", ErrGarbled, MaxHeader>>10)
		}
		// A failed parse consumes nothing, so a larger reader can start over.
		c.reader = bufio.NewReaderSize(c.reader, MaxHeader)
	}
	return ErrGarbled
}

// readFailure explains an error from fasthttp's parser, whose own text may
// quote the reply.
func (c *Call) readFailure() error {
	if c.readErr != nil {
		return broken(c.readErr)
	}
	return ErrGarbled
}

func (c *Call) openBody() error {
	h, reads := c.header, &c.conn.socket.Reads
	// Some servers send their headers and then think, so the wait for the
	// body's first byte is as long as the wait for the head.
	reads.Limit, reads.Slow = c.request.Timeouts.FirstByte, c.Slow
	c.reusable = c.reusable && !h.ConnectionClose()
	switch status, length := h.StatusCode(), h.ContentLength(); {
	case status == fasthttp.StatusSwitchingProtocols:
		// A tunnel may be silent one way for as long as it is busy the other.
		reads.Limit, reads.Slow = 0, nil
		c.body, c.reusable = c.reader, false
	case c.request.HeadOnly, length == 0, status == fasthttp.StatusNoContent, status == fasthttp.StatusNotModified:
	case length == UntilClose:
		c.body, c.reusable = c.reader, false
	default:
		c.framing.StreamBody = true
		c.framing.Header.SetContentLength(length)
		if err := c.framing.ReadBody(c.reader, 0); err != nil {
			return ErrGarbled
		}
		c.body = c.framing.BodyStream()
	}
	return nil
}

// HasBody reports whether any of the reply's body is left to read.
func (c *Call) HasBody() bool { return c.body != nil }

// Buffered reports whether bytes have arrived that Read has not yet used.
func (c *Call) Buffered() bool { return c.reader.Buffered() > 0 }

// Read reads the reply's body. It returns io.EOF only at the end that the
// framing promised; a body that runs until the close has no such promise.
func (c *Call) Read(p []byte) (int, error) {
	if c.body == nil {
		return 0, io.EOF
	}
	n, err := c.body.Read(p)
	if reads := &c.conn.socket.Reads; n > 0 && reads.Limit != 0 {
		reads.Limit = c.request.Timeouts.Idle
	}
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a cut body
		c.body = nil
	} else if err != nil {
		err = c.blame(c.readFailure())
	}
	return n, err
}
