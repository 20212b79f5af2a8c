// Package inspector is the admin port's web page: what the model saw, and why a prefix broke.
package inspector

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject/reply"
	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/keeper"
	"github.com/preface/preface/proxy/rewrite"
)

// Options say where the inspector gets its answers.
type Options struct {
	Config   func() *config.Config
	Rewriter *rewrite.Rewriter
	Keeper   *keeper.Keeper
	Metrics  prometheus.Gatherer
	// Text keeps recent requests' text, and not only their sizes and hashes.
	Text bool
}

// An Inspector is safe for concurrent use.
type Inspector struct{ Options }

// New returns an Inspector that has seen nothing.
func New(o Options) *Inspector { return &Inspector{o} }

// A Ticket names a request that the Inspector saw. The zero Ticket names none.
type Ticket uint64

// Saw notes a rewritten request that asks for a reply. x.Body is valid only during the call.
func (i *Inspector) Saw(in *rewrite.Incoming, x *rewrite.Exchange) Ticket { return 0 }

// Answered notes how a request ended.
func (i *Inspector) Answered(t Ticket, status int, usage reply.Usage) {}

// Forget drops the text kept of a user's requests.
func (i *Inspector) Forget(u memory.User) {}

// Handler serves the page at /, and its files and data under /inspector/.
func (i *Inspector) Handler() http.Handler { return http.NotFoundHandler() }
