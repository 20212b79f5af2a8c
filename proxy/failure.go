package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/valyala/fasthttp"

	"github.com/preface/preface/inject"
	"github.com/preface/preface/proxy/coding"
	"github.com/preface/preface/proxy/upstream"
)

// statusClientLeft is nginx's code for a request that nobody waited for.
const statusClientLeft = 499

func refusal(status int, code, message string) *inject.Error {
	return &inject.Error{Status: status, Code: code, Message: message}
}

var (
	errMalformed   = refusal(400, "malformed_request", "this is not a valid HTTP/1.1 request")
	errEscape      = refusal(400, "invalid_path", "the path's dot segments lead out of the upstream's base path")
	errUndecodable = refusal(400, "invalid_encoding", "the body is not encoded as its Content-Encoding says")
	errUnsupported = refusal(400, "unsupported_endpoint",
		"the prompt cannot be added to requests on this endpoint, so they are not relayed; use a chat endpoint, or have the operator list this one under bypass")
	errNoUpstream = refusal(404, "no_upstream", "no route with an upstream matches this request, and there is no top-level upstream")
	errSlowClient = refusal(408, "request_timeout", "the request took too long to arrive")
	errEncoding   = refusal(415, "unsupported_encoding", "send the body with no Content-Encoding, or with one of "+coding.Names)
	errWebSocket  = refusal(426, "websocket_not_supported", "the prompt cannot be added to a WebSocket; send the request over HTTP")
	errHeaderSize = refusal(431, "headers_too_large", fmt.Sprintf("the request's headers exceed %d KiB", maxHeader>>10))
	errRedirect   = refusal(502, "upstream_redirect", "the upstream answered with a redirect, which would lead round the proxy; check the upstream URL and the request's path")
	errPanic      = refusal(500, "internal_error", "an internal error; the proxy's log has the cause")
)

// fail answers the request with an error in its API's own shape.
func (r *request) fail(err error) {
	e := r.explain(err)
	r.err = err
	resp := &r.ctx.Response
	resp.Reset()
	resp.SetStatusCode(e.Status)
	resp.Header.SetContentType("application/json")
	switch e {
	case errEncoding:
		resp.Header.Set(fasthttp.HeaderAcceptEncoding, coding.Names)
	case errSlowClient:
		r.err = e
	}
	if e.Status == fasthttp.StatusUnauthorized {
		resp.Header.Set(fasthttp.HeaderWWWAuthenticate, "Bearer")
	}
	resp.SkipBody = r.ctx.IsHead()
	resp.SetBodyRaw(r.in.Endpoint.API.ErrorBody(e))
	r.seal()
	if e.Status == statusClientLeft {
		resp.SetConnectionClose()
	}
}

// explain decides what the client is told of a failure.
func (r *request) explain(err error) *inject.Error {
	if r.timedOut {
		return errSlowClient
	}
	if e, ok := errors.AsType[*inject.Error](err); ok {
		return e
	}
	switch {
	case errors.Is(err, errTooLarge):
		return refusal(413, "request_too_large", fmt.Sprintf("the request's body exceeds the limit of %d bytes (limits.body)", r.table.cfg.Limits.Body))
	case errors.Is(err, errBodyCut):
		return refusal(400, "incomplete_body", "the request's body ended early, or its chunks are malformed")
	case errors.Is(err, upstream.ErrAborted):
		return refusal(statusClientLeft, "client_closed_request", "the client closed its side of the connection")
	case errors.Is(err, upstream.ErrConnect):
		status, why := connectFailure(err)
		return refusal(status, "upstream_unreachable", "cannot connect to "+r.route.host+": "+why)
	case errors.Is(err, upstream.ErrSilent):
		return refusal(504, "upstream_timeout", r.route.host+" was silent for longer than upstream.timeouts allow")
	case errors.Is(err, upstream.ErrClosed):
		return refusal(502, "upstream_closed", r.route.host+" closed the connection before its reply was whole")
	case errors.Is(err, upstream.ErrGarbled):
		return refusal(502, "upstream_invalid", r.route.host+" sent a reply that is not valid HTTP/1.1")
	}
	return errPanic
}

// connectFailure names the likely cause without the addresses in err.
func connectFailure(err error) (status int, why string) {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return 502, "its certificate is not trusted (see upstream.ca_file)"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return 502, "it does not speak TLS (should the URL start with http://?)"
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return 502, "the name does not resolve"
	}
	if e, ok := errors.AsType[net.Error](err); ok && e.Timeout() || errors.Is(err, context.DeadlineExceeded) {
		return 504, "timed out"
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		return 502, "connection refused"
	}
	return 502, "the proxy's log has the cause"
}

// loggable is err without anything that a client wrote. A refusal's message
// may quote the request, so only its code is kept.
func loggable(err error) string {
	if e, ok := errors.AsType[*inject.Error](err); ok {
		return e.Code
	}
	if errors.Is(err, errTooLarge) {
		return "request_too_large"
	}
	return err.Error()
}

// logPanic logs where a panic happened. Its value is kept only if the runtime
// wrote it, since any other may hold a prompt.
func (s *Server) logPanic(v any) {
	value := fmt.Sprintf("a %T", v)
	if e, ok := v.(runtime.Error); ok {
		value = e.Error()
	}
	s.log.Error("panic", "value", value, "stack", string(debug.Stack()))
}
