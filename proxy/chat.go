package proxy

import (
	"bytes"
	"context"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/preface/preface/inject"
	"github.com/preface/preface/inject/reply"
	"github.com/preface/preface/proxy/upstream"
)

// chat rewrites a request that generates or counts, and relays its reply.
func (r *request) chat() (err error) {
	if r.in.Body, err = r.readChat(); err != nil {
		return err
	}
	arrived := time.Since(r.start)
	x, err := r.server.rewriter.Rewrite(context.Background(), r.table.cfg, &r.in)
	if err != nil {
		return err
	}
	r.x = x
	r.aim(x.Target)
	if r.server.inspector != nil && r.generates() {
		r.ticket = r.server.inspector.Saw(&r.in, x)
	}
	if x.Turn != nil {
		r.releaseOriginal()
	}
	if r.route.Upstream == nil {
		return errNoUpstream
	}
	r.storeFailed(x.StoreErr)
	if x.Asks() {
		x.Ask = r.asker()
	}
	if r.generates() {
		r.route.metrics.Prompt(&x.Sizes, &x.Prefix, x.Marked)
	}
	ready := time.Since(r.start)
	r.route.metrics.Overhead(ready - arrived)

	if err := r.ask(ready); err != nil {
		return err
	}
	if r.refusedForOurEdit() {
		r.recovered = true
		r.route.metrics.Recovered()
		r.call.Close()
		r.relay.close()
		if err := r.ask(time.Since(r.start)); err != nil {
			return err
		}
	}
	r.releaseBody()
	r.respond()
	return nil
}

// ask sends the exchange's body and takes in the start of the reply. ready is how old the request is.
func (r *request) ask(ready time.Duration) error {
	out := outgoing{body: r.x.Body, changed: true}
	if r.x.Bypassed && bytes.Equal(r.x.Body, r.in.Body) {
		out = outgoing{body: r.raw.b}
	}
	if err := r.send(out); err != nil {
		return err
	}
	r.route.metrics.FirstByte(time.Since(r.start) - ready)
	switch status := r.ctx.Response.StatusCode(); {
	case status == fasthttp.StatusSwitchingProtocols:
		return upstream.ErrGarbled
	case r.rewritten() && fasthttp.StatusCodeIsRedirect(status):
		return errRedirect // the client would follow it with its own body, past the rewrite
	case status == fasthttp.StatusBadRequest: // the body may be needed again
	default:
		r.releaseBody()
	}
	return r.receive()
}

// sent frees the body while the model thinks, unless it may have to go again.
func (r *request) sent() {
	if r.x == nil || !r.x.Recoverable() {
		r.releaseBody()
	}
}

// refusedForOurEdit reports whether the reply is a whole 400 that the exchange
// has mended. The provider has then done no work, so sending again is safe.
func (r *request) refusedForOurEdit() (mended bool) {
	if r.rewritten() && r.ctx.Response.StatusCode() == fasthttp.StatusBadRequest {
		r.relay.whole(func(body []byte) { mended = r.x.Recover(body) })
	}
	return mended
}

// rewritten reports whether the request went out with our edits.
func (r *request) rewritten() bool { return r.x != nil && !r.x.Bypassed }

// generates reports whether the request is a rewritten one that asks a model to answer.
func (r *request) generates() bool { return r.rewritten() && r.in.Endpoint.Kind == inject.Generate }

// record tells the ledger what the model answered.
func (r *request) record(got *reply.Reply) {
	r.storeFailed(r.x.Finish(context.Background(), got))
}
