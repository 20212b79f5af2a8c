package proxy

import (
	"bytes"
	"io"
	"net"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/preface/preface/proxy/upstream"
)

// upgrade returns the protocol that a bodiless request asks to switch to, or nil.
func (r *request) upgrade() []byte {
	h := &r.ctx.Request.Header
	protocol := h.PeekCanonical([]byte(fasthttp.HeaderUpgrade))
	if len(protocol) == 0 || declared(h) != 0 || carriesHTTP(protocol) {
		return nil
	}
	for _, list := range h.PeekAll(fasthttp.HeaderConnection) {
		if hasToken(list, []byte("upgrade")) {
			return protocol
		}
	}
	return nil
}

// carriesHTTP reports whether an Upgrade header names a protocol in which
// further requests could be made, out of the rewrite's sight.
func carriesHTTP(protocols []byte) bool {
	protocols = bytes.ToLower(protocols)
	return bytes.Contains(protocols, []byte("h2")) || bytes.Contains(protocols, []byte("http")) || bytes.Contains(protocols, []byte("tls"))
}

func isWebSocket(protocols []byte) bool {
	return bytes.Contains(bytes.ToLower(protocols), []byte("websocket"))
}

// tunnel joins the client to an upstream that has answered 101.
func (r *request) tunnel(asked []byte) error {
	h := &r.ctx.Response.Header
	agreed := bytes.Clone(h.Peek(fasthttp.HeaderUpgrade))
	if asked == nil || carriesHTTP(agreed) {
		return upstream.ErrGarbled
	}
	r.unwatch()
	r.cleanReply()
	r.seal()
	h.ResetConnectionClose()
	h.Set(fasthttp.HeaderConnection, "Upgrade")
	h.SetBytesV(fasthttp.HeaderUpgrade, agreed)

	r.outlives = true
	r.ctx.HijackSetNoResponse(true)
	r.ctx.Hijack(func(conn net.Conn) {
		defer r.end()
		if _, err := h.WriteTo(conn); err == nil {
			r.join(conn)
		}
	})
	return nil
}

// join copies both ways until either side ends, or both are silent for the idle timeout.
func (r *request) join(conn net.Conn) {
	r.Reads.Limit = 0
	limit := r.route.Upstream.Timeouts.Idle
	quiet := time.AfterFunc(limit, r.cut)
	defer quiet.Stop()
	carry := func(dst io.Writer, src io.Reader) {
		defer r.cut()
		buf := make([]byte, 16<<10)
		for {
			n, readErr := src.Read(buf)
			quiet.Reset(limit)
			if _, err := dst.Write(buf[:n]); err != nil || readErr != nil {
				return
			}
		}
	}
	var up sync.WaitGroup
	up.Go(func() { carry(&r.call, conn) })
	carry(conn, &r.call)
	up.Wait()
}
