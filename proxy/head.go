package proxy

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/preface/preface/proxy/access"
	"github.com/preface/preface/proxy/rewrite"
	"github.com/preface/preface/proxy/upstream"
)

// outgoing says what follows the head of an upstream request.
type outgoing struct {
	body    []byte
	changed bool   // body is not the bytes that the client sent
	upload  bool   // the client's body is relayed as it arrives
	upgrade []byte // the protocol to ask for
}

// send makes the upstream request. The reply's headers are read straight into
// the client's reply.
func (r *request) send(out outgoing) error {
	if r.route.Upstream == nil {
		return errNoUpstream
	}
	if r.route.base.Escapes(r.target.Path) {
		return errEscape
	}
	r.head.reserve(16 << 10) // a small body is copied in behind it
	request := upstream.Request{Head: r.appendHead(r.head.b, out), Body: out.body, HeadOnly: r.ctx.IsHead(), Timeouts: r.route.Upstream.Timeouts}
	if out.upload {
		request.Upload, request.Chunked = &r.body, r.body.left < 0
		// An early refusal stops reading from the client, and the watcher with it.
		defer r.Reads.Resume()
		defer r.unwatch()
	}
	return r.call.Do(r.route.pool, request, &r.ctx.Response.Header)
}

// dropsKeys reports whether the client's key stays here: it was meant for preface, or ours replaces it.
func (r *request) dropsKeys() bool { return r.route.key != nil || r.table.rules.NeedsKey() }

func (r *request) appendHead(dst []byte, out outgoing) []byte {
	h, route := &r.ctx.Request.Header, r.route
	dropKeys := r.dropsKeys()
	identity := r.rewritten() && r.x.Stream
	var beta string
	if r.x != nil {
		beta = r.x.Beta
	}

	dst = append(append(dst, h.Method()...), ' ')
	dst = route.base.AppendTarget(dst, r.target.Path, r.query, dropKeys)
	dst = append(append(dst, " HTTP/1.1\r\n"...), route.headers...)
	if route.key != nil {
		dst = route.key.AppendHeader(dst, r.in.Endpoint.API, r.target.Path)
	}

	connection, framed := h.PeekAll(fasthttp.HeaderConnection), false
	for name, value := range h.AllInOrder() {
		var drop bool
		switch string(name) {
		case "Host", "Expect":
			drop = true
		case "Content-Length", "Transfer-Encoding":
			drop, framed = true, true
		case "Content-Encoding", "Content-Md5", "Content-Digest", "Repr-Digest", "Digest":
			drop = out.changed
		case "Accept-Encoding":
			drop = identity
		case "Origin":
			drop = r.cors != "" // some providers refuse any request that has one
		default:
			drop = dropKeys && slices.Contains(rewrite.KeyHeaders, string(name))
		}
		if drop || hopByHop(name, connection) || route.sets[string(name)] || rewrite.Private(route.Route, name) {
			continue
		}
		dst = appendHeader(dst, name, value)
	}
	if beta != "" {
		dst = addToken(dst, "Anthropic-Beta", beta)
	}
	if identity && !route.sets["Accept-Encoding"] {
		dst = append(dst, "Accept-Encoding: identity\r\n"...)
	}
	if out.upgrade != nil {
		dst = appendHeader(append(dst, "Connection: Upgrade\r\n"...), "Upgrade", out.upgrade)
	}

	length := len(out.body)
	if out.upload {
		length = r.body.left
	}
	if length < 0 {
		dst = append(dst, "Transfer-Encoding: chunked\r\n"...)
	} else if length > 0 || framed {
		dst = append(strconv.AppendInt(append(dst, "Content-Length: "...), int64(length), 10), "\r\n"...)
	}
	return append(dst, "\r\n"...)
}

func appendHeader[N, V string | []byte](dst []byte, name N, value V) []byte {
	return append(append(append(append(dst, name...), ": "...), value...), "\r\n"...)
}

// addToken adds to the list that the named header holds in head, unless it is there.
func addToken(head []byte, name, token string) []byte {
	before, rest, found := strings.Cut(string(head), "\r\n"+name+": ")
	if !found {
		return appendHeader(head, name, token)
	}
	list, after, _ := strings.Cut(rest, "\r\n")
	if hasToken([]byte(list), []byte(token)) {
		return head
	}
	if list != "" {
		token = list + "," + token
	}
	return append(appendHeader(head[:len(before)+2], name, token), after...)
}

// hopByHop reports whether a header, in canonical form, describes only the
// connection that it came over. connection holds that message's Connection headers.
func hopByHop(name []byte, connection [][]byte) bool {
	switch string(name) {
	case "Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization",
		"Te", "Trailer", "Transfer-Encoding", "Upgrade", "Http2-Settings":
		return true
	}
	for _, list := range connection {
		if hasToken(list, name) {
			return true
		}
	}
	return false
}

func hasToken(list, token []byte) bool {
	for item := range bytes.SplitSeq(list, []byte(",")) {
		if bytes.EqualFold(bytes.TrimSpace(item), token) {
			return true
		}
	}
	return false
}

// cleanReply removes from the upstream's headers what was true only of its connection.
func (r *request) cleanReply() {
	h := &r.ctx.Response.Header
	connection := h.PeekAll(fasthttp.HeaderConnection)
	drop := make([]string, 0, 8)
	for name := range h.All() {
		switch {
		case string(name) == fasthttp.HeaderContentLength:
		case hopByHop(name, connection),
			string(name) == "Alt-Svc", // it would send the client to another port of ours
			r.cors != "" && bytes.HasPrefix(name, []byte("Access-Control-")):
			drop = append(drop, string(name))
		}
	}
	for _, name := range drop {
		h.Del(name)
	}
	h.ResetConnectionClose()
	if !h.IsHTTP11() {
		h.SetProtocol([]byte("HTTP/1.1"))
	}
}

var promptHeader, prefixHeader = []byte("X-Preface-Prompt"), []byte("X-Preface-Prefix")

// seal adds our own headers to a reply, be it the upstream's or ours.
func (r *request) seal() {
	h := &r.ctx.Response.Header
	r.status = h.StatusCode()
	if r.rewritten() {
		h.SetCanonical(promptHeader, []byte(r.x.Version))
		if prefix := r.x.Prefix.String(); prefix != "" {
			h.SetCanonical(prefixHeader, []byte(prefix))
		}
	}
	if r.unavailable {
		h.Set("X-Preface-Memory", "unavailable")
	}
	if r.recovered {
		h.Set("X-Preface-Recovered", "drop_block")
	}
	if r.cors != "" {
		var method, headers string
		if r.preflight() {
			method = string(r.ctx.Request.Header.Peek(fasthttp.HeaderAccessControlRequestMethod))
			headers = string(r.ctx.Request.Header.Peek(fasthttp.HeaderAccessControlRequestHeaders))
		}
		for name, value := range access.CORS(r.cors, method, headers) {
			h.Set(name, value)
		}
		h.Add(fasthttp.HeaderVary, fasthttp.HeaderOrigin)
	}
	if r.unread || r.server.draining.Load() {
		h.SetConnectionClose()
	}
}
