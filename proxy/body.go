package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/valyala/fasthttp"

	"github.com/preface/preface/inject"
	"github.com/preface/preface/proxy/coding"
	"github.com/preface/preface/proxy/silence"
	"github.com/preface/preface/proxy/upstream"
)

// smallUpload is the largest relayed body that is read whole, which is
// cheaper than streaming it.
const smallUpload = 64 << 10

var errBodyCut = errors.New("the request's body broke off")

// body reads a request's body from the client. It is an upstream.Upload.
type body struct {
	client *client
	stream io.Reader
	left   int // of the declared length; negative if chunked
}

// Read fails if the body ends early, which fasthttp reports as a plain EOF.
func (b *body) Read(p []byte) (int, error) {
	if b.left == 0 {
		return 0, io.EOF
	}
	n, err := b.stream.Read(p)
	if b.left > 0 {
		b.left -= n
	}
	switch {
	case b.left == 0, b.left < 0 && err == io.EOF:
		b.left, b.client.unread = 0, false
		return n, io.EOF
	case errors.Is(err, silence.ErrStopped):
		return n, upstream.ErrAborted
	case err != nil:
		return n, errBodyCut
	}
	return n, nil
}

func (b *body) Stop() { b.client.Reads.Stop() }

// declared is the length that a request's headers give its body, or upstream.Chunked.
func declared(h *fasthttp.RequestHeader) int {
	if n := h.ContentLength(); n != upstream.UntilClose {
		return n
	}
	return 0
}

// headerReceived has a chat request that declares too large a body refused
// before any of it arrives. fasthttp waits for a body's first byte before it
// calls the handler, unless the request expects to be asked.
func (s *Server) headerReceived(h *fasthttp.RequestHeader) fasthttp.RequestConfig {
	if h.ContentLength() > s.table.Load().cfg.Limits.Body {
		if path, _ := splitTarget(h.RequestURI()); inject.Classify(string(path)).Kind != inject.Other {
			h.Set(fasthttp.HeaderExpect, "100-continue")
		}
	}
	return fasthttp.RequestConfig{}
}

// readChat reads a chat request's body into r.raw and returns it decoded.
func (r *request) readChat() ([]byte, error) {
	limit := r.table.cfg.Limits.Body
	encoding := coding.Identity
	for i, value := range r.ctx.Request.Header.PeekAll(fasthttp.HeaderContentEncoding) {
		if encoding = coding.Parse(value); encoding == coding.Unknown || i > 0 {
			return nil, errEncoding
		}
	}
	if err := r.raw.fill(&r.body, r.body.left, limit); err != nil || encoding == coding.Identity {
		return r.raw.b, err
	}
	err := decode(&r.decoded, encoding, r.raw.b, limit)
	if err != nil && !errors.Is(err, errTooLarge) {
		err = fmt.Errorf("%w: %w", errUndecodable, err)
	}
	return r.decoded.b, err
}

// decode fills dst with src less its content coding.
func decode(dst *buffer, encoding coding.Coding, src []byte, limit int) error {
	reader := encoding.NewReader(bytes.NewReader(src))
	defer reader.Release()
	return dst.fill(reader, -1, limit)
}
