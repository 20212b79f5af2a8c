package proxy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/valyala/fasthttp"

	"github.com/preface/preface/inject/reply"
	"github.com/preface/preface/proxy/coding"
	"github.com/preface/preface/proxy/upstream"
)

const (
	// maxReply is the largest unstreamed reply that is read, before and after
	// decoding. A larger one is relayed unread.
	maxReply = 64 << 20
	// maxBurst is the most that is gathered for one write.
	maxBurst = 64 << 10
	// minRead is the least room worth reading into.
	minRead = 512
)

// relay carries a reply's body to the client.
//
// What arrives is gathered in buf and written just before the next read would
// touch the network. So no event waits for a later one, and events that arrive
// together leave together.
type relay struct {
	request  *request
	source   io.Reader
	decoder  *coding.Reader // source, if a stream came compressed
	encoding coding.Coding  // of what is in buf
	length   int            // of the body for the client, or negative
	unframed bool           // the upstream's body ends only with its connection

	// holding keeps the body back until it is whole. Leading blanks still go
	// out: providers send them to keep a slow reply's connection open.
	holding bool
	reading bool // a held body is a model's answer, to be read
	tap     *reply.Tap
	got     *reply.Reply // what has been read
	told    bool         // the ledger has it

	buf  buffer
	sent int // how much of buf has been written
	w    io.Writer
	n    int64
	err  error // io.EOF once the body is whole
}

// receive takes in as much of the reply as is wanted before answering.
func (r *request) receive() error {
	h, y := &r.ctx.Response.Header, &r.relay
	*y = relay{request: r, source: &r.call, length: h.ContentLength(), encoding: coding.Parse(h.ContentEncoding())}
	r.cleanReply()
	if !r.call.HasBody() {
		y.err = io.EOF
		return nil
	}
	y.unframed = y.length == upstream.UntilClose

	success := h.StatusCode() < fasthttp.StatusMultipleChoices
	// Gemini's array stream, and some servers' events, are labelled as plain JSON.
	stream := isStream(h.ContentType()) || success && r.x != nil && r.x.Stream && y.length < 0
	switch answer := success && r.generates(); {
	case stream && answer && y.encoding != coding.Unknown:
		y.tap = reply.NewTap(r.in.Endpoint.API.Reply, string(h.ContentType()), r.x.HideUsage)
		y.got, y.length = y.tap.Reply(), upstream.Chunked
		if y.encoding != coding.Identity {
			y.decoder = y.encoding.NewReader(y.source)
			y.source, y.encoding = y.decoder, coding.Identity
			h.Del(fasthttp.HeaderContentEncoding)
		}
	case stream:
		y.length = upstream.Chunked // fasthttp flushes only chunks
	case r.rewritten():
		y.holding, y.reading = y.length <= maxReply, answer
	default:
		y.holding = 0 < y.length && y.length <= maxBurst
	}
	if y.holding {
		y.buf.reserve(min(y.length, 1<<maxBufferBits))
	}
	for y.err == nil && y.holding && (y.length > 0 || r.call.Buffered() || !y.blank()) {
		y.pull()
	}
	switch {
	case y.err == nil:
	case errors.Is(y.err, io.EOF):
		y.length = len(y.buf.b)
	default:
		return y.err
	}
	return nil
}

func isStream(contentType []byte) bool {
	mediaType, _, _ := bytes.Cut(contentType, []byte(";"))
	mediaType = bytes.TrimSpace(mediaType)
	return bytes.EqualFold(mediaType, []byte("text/event-stream")) || bytes.EqualFold(mediaType, []byte("application/x-ndjson"))
}

// respond hands the reply to fasthttp, which writes it once the handler returns.
func (r *request) respond() {
	resp, y := &r.ctx.Response, &r.relay
	r.seal()
	switch {
	case y.err != nil && len(y.buf.b) == 0:
	case y.length < 0 && !r.ctx.Request.Header.IsHTTP11():
		r.respondUnframed()
	default:
		// The headers wait only for an event that has already arrived.
		resp.ImmediateHeaderFlush = y.err == nil && (y.tap == nil || y.decoder != nil || !r.call.Buffered())
		resp.SetBodyStream(replyBody{y}, max(y.length, upstream.Chunked))
		r.outlives = true
	}
}

// respondUnframed streams to an HTTP/1.0 client, such as nginx by default.
// It cannot read chunks, and they are the only stream that fasthttp writes.
func (r *request) respondUnframed() {
	h := &r.ctx.Response.Header
	h.Del(fasthttp.HeaderContentLength)
	h.SetConnectionClose()
	_, err := h.WriteTo(r.client)
	if err == nil {
		_, err = r.relay.WriteTo(r.client)
	}
	if err != nil {
		r.reset()
	}
	r.Conn.Close()
}

// replyBody is a relay in the form that fasthttp takes.
type replyBody struct{ *relay }

// SupportsBodyWriteTo tells fasthttp to call WriteTo, and never Read.
func (replyBody) SupportsBodyWriteTo() bool { return true }

func (replyBody) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

func (b replyBody) Close() error {
	b.request.end()
	return nil
}

// WriteTo relays the rest of the body. After an error fasthttp closes the
// connection without the last chunk, so a cut reply looks cut.
func (y *relay) WriteTo(w io.Writer) (n int64, err error) {
	r := y.request
	defer func() {
		if v := recover(); v != nil {
			r.server.logPanic(v)
			r.err, err = errPanic, errPanic
		}
	}()
	y.w = w
	if y.err == nil {
		r.call.BeforeWait = y.flush
	}
	for y.err == nil {
		y.pull()
	}
	y.holding = false
	if err := y.flush(); err == nil && errors.Is(y.err, io.EOF) {
		return y.n, nil
	}

	r.err = y.err
	switch {
	case r.err == nil || errors.Is(r.err, io.EOF) || errors.Is(r.err, upstream.ErrAborted):
		r.err = upstream.ErrAborted
		// SDKs hang up as soon as they have the last event.
		if y.got == nil || !y.got.Finished {
			r.route.metrics.Cut("client")
		}
	default:
		r.route.metrics.Cut("upstream")
	}
	return y.n, r.err
}

// pull reads once from the upstream into buf.
func (y *relay) pull() {
	if y.err = y.makeRoom(); y.err != nil {
		return
	}
	n, err := y.source.Read(y.buf.spare())
	if y.tap == nil {
		y.buf.b = y.buf.b[:len(y.buf.b)+n]
	} else {
		y.buf.b = append(y.buf.b, y.tap.Feed(y.buf.spare()[:n])...)
		if err != nil {
			y.buf.b = append(y.buf.b, y.tap.End()...)
		}
		if y.got.Finished {
			y.tell()
		}
	}
	if y.err = err; errors.Is(err, io.EOF) {
		y.conclude()
	}
}

// conclude deals with the body's end, before the client can see it.
func (y *relay) conclude() {
	whole := true
	if y.tap != nil {
		whole = !y.unframed || y.got.Finished
	} else if y.reading {
		y.whole(func(body []byte) {
			y.got = reply.Read(y.request.in.Endpoint.API.Reply, body)
			whole = !y.unframed || y.got.Finished || !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) || json.Valid(body)
		})
	}
	y.tell()
	if !whole {
		y.err = fmt.Errorf("%w, before the end of the answer", upstream.ErrClosed)
	}
}

// whole calls f with the decoded body, if all of it is held and can be decoded.
func (y *relay) whole(f func(body []byte)) {
	if !y.holding || !errors.Is(y.err, io.EOF) {
		return
	}
	if y.encoding == coding.Identity {
		f(y.buf.b)
		return
	}
	var plain buffer
	defer plain.release()
	if decode(&plain, y.encoding, y.buf.b, maxReply) == nil {
		f(plain.b)
	}
}

// tell gives the ledger the answer, once.
func (y *relay) tell() {
	if y.got != nil && !y.told {
		y.told = true
		y.request.record(y.got)
	}
}

// makeRoom ensures that buf has room to read into.
func (y *relay) makeRoom() error {
	b := &y.buf
	if y.sent > 0 {
		b.b, y.sent = b.b[:copy(b.b, b.b[y.sent:])], 0
	}
	switch room := len(b.spare()); {
	case room >= minRead, room > 0 && y.holding && y.length > 0:
	case cap(b.b) < maxBurst, y.holding && cap(b.b) < maxReply:
		b.reserve(max(2*cap(b.b), 1))
	case y.w == nil:
		// Too large to hold, and the headers have yet to go.
		y.holding = false
		b.reserve(cap(b.b) + minRead)
	default:
		y.holding = false
		if err := y.flush(); err != nil {
			return err
		}
		b.b, y.sent = b.b[:0], 0
	}
	return nil
}

// blank reports whether all that is waiting to be written is white space.
func (y *relay) blank() bool {
	pending := y.buf.b[y.sent:]
	return len(pending) == 0 || y.encoding == coding.Identity && len(bytes.TrimLeft(pending, " \t\r\n")) == 0
}

// flush writes what has been gathered. It runs in the middle of a read into
// buf's spare capacity, so it must not move anything.
func (y *relay) flush() error {
	if y.sent == len(y.buf.b) || y.holding && !y.blank() {
		return nil
	}
	n, err := y.w.Write(y.buf.b[y.sent:])
	y.sent, y.n = len(y.buf.b), y.n+int64(n)
	if err != nil {
		y.request.call.Abort()
		return upstream.ErrAborted
	}
	return nil
}

// close records an answer, even a cut one, and frees the relay.
func (y *relay) close() {
	if r := y.request; y.got != nil {
		y.tell()
		r.route.metrics.Reply(r.x.Version, y.got)
	}
	if y.decoder != nil {
		y.decoder.Release()
	}
	y.buf.release()
	*y = relay{}
}
