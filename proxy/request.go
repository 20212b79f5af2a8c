package proxy

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/preface/preface/inject"
	"github.com/preface/preface/inject/reply"
	"github.com/preface/preface/internal/inspector"
	"github.com/preface/preface/proxy/access"
	"github.com/preface/preface/proxy/rewrite"
	"github.com/preface/preface/proxy/upstream"
)

// request is one request's journey, from begin to end.
type request struct {
	*client
	ctx   *fasthttp.RequestCtx
	table *table
	start time.Time

	in    rewrite.Incoming
	query []byte
	cors  string // the origin that may read the reply, if we answer for that
	body  body

	target rewrite.Target
	route  *route            // nil until it is known
	x      *rewrite.Exchange // nil unless it is a chat request

	raw, decoded buffer // the client's body, for as long as it is needed
	head         buffer // of the upstream request
	edited       buffer // the rewritten one, likewise
	relay        relay
	ticket       inspector.Ticket
	recovered    bool
	unavailable  bool // a store failed it
	outlives     bool // the reply goes on after the handler has returned, and calls end

	status int
	err    error // why it failed or was cut, for the log
	ended  bool
}

func begin(ctx *fasthttp.RequestCtx) *request {
	c := ctx.Conn().(*client)
	c.awaitBody()
	r := &c.request
	*r = request{client: c, ctx: ctx, table: c.server.table.Load(), start: time.Now()}

	h := &ctx.Request.Header
	path, query := splitTarget(h.RequestURI())
	if c.path != string(path) || c.endpoint.API == nil {
		c.path = string(path)
		c.endpoint = inject.Classify(c.path)
	}
	if c.host != string(h.Host()) {
		c.host = string(h.Host())
	}
	r.query = query
	r.in = rewrite.Incoming{Path: c.path, Endpoint: c.endpoint, Header: h, Alloc: c.alloc, Credential: queryKey(query), Now: r.start}
	if c.endpoint.Kind == inject.Other {
		r.in.Endpoint.API = guessAPI(h, c.endpoint.API)
	}
	r.body = body{client: c, stream: ctx.RequestBodyStream(), left: declared(h)}
	c.unread = r.body.left != 0
	return r
}

// splitTarget takes a request target apart without decoding or tidying it, so
// that the path that is judged is the path that is sent.
func splitTarget(target []byte) (path, query []byte) {
	target, _, _ = bytes.Cut(target, []byte("#"))
	path, query, _ = bytes.Cut(target, []byte("?"))
	if len(path) > 0 && path[0] != '/' {
		if _, rest, absolute := bytes.Cut(path, []byte("://")); absolute {
			if i := bytes.IndexByte(rest, '/'); i >= 0 {
				return rest[i:], query
			}
			return []byte("/"), query
		}
	}
	return path, query
}

// guessAPI tells by its headers whose SDK asks for a path such as /v1/models.
func guessAPI(h *fasthttp.RequestHeader, byPath *inject.API) *inject.API {
	switch {
	case len(h.Peek("Anthropic-Version")) > 0:
		return inject.Anthropic
	case len(h.Peek("X-Goog-Api-Key")) > 0:
		return inject.Gemini
	}
	return byPath
}

func (r *request) serve() {
	defer func() {
		if v := recover(); v != nil {
			r.server.logPanic(v)
			r.cutUpstream()
			r.fail(errPanic)
		}
		r.releaseBody()
		if !r.outlives {
			r.end()
		}
	}()
	if r.carriesChat() {
		r.server.chats.Add(1)
	}
	if err := r.dispatch(); err != nil {
		r.fail(err)
	}
}

// cutUpstream abandons a call whose state is unknown, and the connection with it.
func (r *request) cutUpstream() {
	r.call.Abort()
	r.unread, r.outlives = true, false
}

// expect answers a request that waits to be told to send its body.
func (r *request) expect() int {
	err := r.admit()
	if err == nil {
		return fasthttp.StatusContinue
	}
	r.fail(err)
	r.end()
	return r.status
}

// malformed answers what fasthttp could not read as a request.
func (r *request) malformed(err error) {
	r.unread = true
	if _, full := errors.AsType[*fasthttp.ErrSmallBuffer](err); full {
		r.fail(errHeaderSize)
	} else {
		r.fail(errMalformed)
	}
	r.end()
}

// carriesChat reports whether the request may hold a conversation.
func (r *request) carriesChat() bool {
	h := &r.ctx.Request.Header
	return r.in.Endpoint.Kind != inject.Other &&
		(declared(h) != 0 || !h.IsGet() && !h.IsHead() && !h.IsOptions() && !h.IsDelete())
}

// preflight reports whether the request is a CORS preflight that is ours to answer.
func (r *request) preflight() bool {
	h := &r.ctx.Request.Header
	return r.cors != "" && h.IsOptions() && len(h.Peek(fasthttp.HeaderAccessControlRequestMethod)) > 0
}

// admit applies every rule that needs only the headers.
func (r *request) admit() error {
	h, rules := &r.ctx.Request.Header, r.table.rules
	origin := string(h.PeekCanonical([]byte(fasthttp.HeaderOrigin)))
	cors, refusal := rules.Check(r.host, origin)
	if refusal != nil {
		return refusal
	}
	if cors {
		r.cors = origin
	}
	if r.preflight() {
		return nil // browsers send no key with it
	}
	if r.path == "" || r.path[0] != '/' {
		return errMalformed
	}

	if !rules.NeedsKey() {
		r.in.Untrusted = !r.server.loopback
	} else if tenant, ok := rules.Tenant(r.key()); ok {
		r.in.Tenant = tenant
	} else {
		return access.ErrKey
	}
	if r.body.left > r.table.cfg.Limits.Body && r.in.Endpoint.Kind != inject.Other && r.in.Endpoint.Kind != inject.Unsupported {
		return errTooLarge
	}
	return nil
}

// queryKey returns the ?key= in which Gemini's clients may send their key.
func queryKey(query []byte) []byte {
	if len(query) == 0 {
		return nil
	}
	for pair := range bytes.SplitSeq(query, []byte("&")) {
		if name, value := upstream.Parameter(pair); name == "key" {
			return []byte(value)
		}
	}
	return nil
}

// key returns the caller's API key, wherever it is.
func (r *request) key() []byte {
	if key := rewrite.Credential(r.in.Header); len(key) > 0 {
		return key
	}
	return r.in.Credential
}

func (r *request) dispatch() error {
	if err := r.admit(); err != nil {
		return err
	}
	if r.preflight() {
		r.ctx.SetStatusCode(fasthttp.StatusNoContent)
		r.seal()
		return nil
	}
	kind, chat, protocol := r.in.Endpoint.Kind, r.carriesChat(), r.upgrade()
	if chat && kind != inject.Unsupported {
		return r.chat()
	}

	r.locate()
	if kind != inject.Other && !r.target.Bypassed {
		switch {
		case isWebSocket(protocol):
			return errWebSocket
		case chat:
			return errUnsupported
		}
		protocol = nil
	}
	out := outgoing{upgrade: protocol}
	if r.body.left < 0 || r.body.left > smallUpload {
		out.upload = true
	} else if r.body.left > 0 {
		if err := r.raw.fill(&r.body, r.body.left, smallUpload); err != nil {
			return err
		}
		out.body = r.raw.b
	}
	if err := r.send(out); err != nil {
		return err
	}
	if r.ctx.Response.StatusCode() == fasthttp.StatusSwitchingProtocols {
		return r.tunnel(protocol)
	}
	if err := r.receive(); err != nil {
		return err
	}
	r.respond()
	return nil
}

// locate finds the route from the path and headers alone.
func (r *request) locate() { r.aim(rewrite.Locate(r.table.cfg, &r.in)) }

func (r *request) aim(t rewrite.Target) { r.target, r.route = t, r.table.routes[t.Route] }

// releaseBody frees all that holds the request's body.
func (r *request) releaseBody() {
	r.releaseOriginal()
	r.head.release()
	if r.edited.release(); r.x != nil {
		r.x.Body = nil
	}
}

func (r *request) releaseOriginal() {
	r.in.Body = nil
	r.raw.release()
	r.decoded.release()
}

// end frees the request's resources, counts it and logs it. It is idempotent.
func (r *request) end() {
	if r.ended {
		return
	}
	r.ended = true
	r.unwatch()
	r.call.Close()
	if r.ticket != 0 {
		var usage reply.Usage
		if r.relay.got != nil {
			usage = r.relay.got.Usage
		}
		r.server.inspector.Answered(r.ticket, r.status, usage)
	}
	r.relay.close()
	if r.route == nil {
		r.locate()
	}
	api := "other"
	if r.in.Endpoint.Kind != inject.Other {
		api = r.in.Endpoint.API.Name
	}
	r.route.metrics.Request(api, r.status)
	r.log(api)
	if r.x != nil {
		r.x.Release()
		r.x = nil
	}
}

func (r *request) log(api string) {
	level, message := slog.LevelDebug, "request"
	// A client that leaves is how a user says stop, and one that tries a WebSocket expects to fall back.
	if r.err != nil && !errors.Is(r.err, upstream.ErrAborted) && !errors.Is(r.err, errWebSocket) {
		level, message = slog.LevelWarn, "request failed"
	}
	ctx := context.Background()
	if !r.server.log.Enabled(ctx, level) {
		return
	}
	attrs := []slog.Attr{
		slog.String("route", r.route.Name),
		slog.String("api", api),
		slog.Int("status", r.status),
		slog.Float64("seconds", time.Since(r.start).Seconds()),
	}
	if r.rewritten() {
		attrs = append(attrs, slog.String("prompt", r.x.Version), slog.String("prefix", r.x.Prefix.String()))
	}
	if r.err != nil {
		attrs = append(attrs, slog.String("error", loggable(r.err)))
	}
	r.server.log.LogAttrs(ctx, level, message, attrs...)
}
