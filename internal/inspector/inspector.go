// Package inspector is the admin port's web page: what the model saw, and why a prefix broke.
//
// The proxy reports each request to [Inspector.Saw] and [Inspector.Answered],
// which write to memory of a fixed size. All other work is done when the page
// asks, and nothing runs in the background. The page itself is in web/, and
// calls package admin's API for users' memory.
package inspector

import (
	"context"
	"hash/maphash"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
	"github.com/preface/preface/inject/reply"
	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/keeper"
	"github.com/preface/preface/proxy/rewrite"
)

// maxRequests is how many of the latest requests are kept.
const maxRequests = 2048

// Options say where the inspector gets its answers.
type Options struct {
	Config   func() *config.Config
	Rewriter *rewrite.Rewriter
	// Keeper, unless nil, tells of deletes that other replicas have made.
	Keeper  *keeper.Keeper
	Metrics prometheus.Gatherer
	// Text keeps recent requests' text, and not only their sizes and hashes.
	Text bool
}

// An Inspector is safe for concurrent use.
type Inspector struct {
	Options
	// seed is secret, so that a user's hash cannot be found by trying names.
	seed maphash.Seed

	mu       sync.Mutex
	last     Ticket
	requests [maxRequests]request
	timeline timeline
	texts    texts
}

// New returns an Inspector that has seen nothing.
func New(o Options) *Inspector { return &Inspector{Options: o, seed: maphash.MakeSeed()} }

// A Ticket names a request that the Inspector saw. The zero Ticket names none.
type Ticket uint64

// request holds nothing that a client wrote.
type request struct {
	ticket Ticket
	milli  int64
	memory.Lineage
	user           uint64 // a hash, or 0
	api            *inject.API
	route, version string
	prefix         inject.Prefix
	bytes          [inject.NumLayers]uint32
	tokens         int
	status         int // 0 until it ends
	usage          reply.Usage
}

// Saw notes a rewritten request that asks for a reply. x.Body is valid only during the call.
func (i *Inspector) Saw(in *rewrite.Incoming, x *rewrite.Exchange) Ticket {
	if !i.Text {
		return i.add(in, x, nil)
	}
	ticket := i.add(in, x, i.copyText(in, x))
	// A delete during the rewrite came too early to find this text. Reading it drops it then.
	if x.StoreErr == nil {
		ctx, cancel := context.WithTimeout(context.Background(), x.Route.Memory.Deadline/10)
		defer cancel()
		i.readTexts().get(ctx, ticket)
	}
	return ticket
}

func (i *Inspector) add(in *rewrite.Incoming, x *rewrite.Exchange, kept *text) Ticket {
	user := i.hash(memory.User{Tenant: in.Tenant, ID: x.User})
	i.mu.Lock()
	defer i.mu.Unlock()
	i.last++
	r := &i.requests[i.last%maxRequests]
	r.ticket, r.milli, r.Lineage, r.user = i.last, in.Now.UnixMilli(), x.Lineage, user
	r.api, r.route, r.version, r.prefix = in.Endpoint.API, x.Route.Name, x.Version, x.Prefix
	r.tokens, r.status, r.usage = x.Sizes[inject.LayerTotal].Tokens, 0, reply.Usage{}
	for layer := range x.Sizes {
		r.bytes[layer] = uint32(x.Sizes[layer].Bytes)
	}
	i.timeline.at(r.milli).addPrompt(&x.Sizes, &x.Prefix)
	if i.Text {
		i.texts.put(i.last, kept)
	}
	return i.last
}

// Answered notes how a request ended.
func (i *Inspector) Answered(t Ticket, status int, usage reply.Usage) {
	i.mu.Lock()
	defer i.mu.Unlock()
	// A slow reply may outlive its request's place. It then counts as of the latest request.
	r := &i.requests[t%maxRequests]
	if r.ticket == t {
		r.status, r.usage = status, usage
	} else {
		r = &i.requests[i.last%maxRequests]
	}
	i.timeline.at(r.milli).addUsage(&usage)
}

// Forget drops the text kept of a user's requests. Call it after any delete from their memory.
func (i *Inspector) Forget(u memory.User) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.texts.dropIf(func(t *text) bool { return t.user == u })
}

func (i *Inspector) hash(u memory.User) uint64 {
	if u.ID == "" {
		return 0
	}
	return maphash.Comparable(i.seed, u)
}

// recent returns a copy of the requests that are kept, oldest first.
func (i *Inspector) recent() []request {
	all := make([]request, 0, maxRequests)
	i.mu.Lock()
	defer i.mu.Unlock()
	for t := i.last - min(i.last, maxRequests) + 1; t <= i.last; t++ {
		all = append(all, i.requests[t%maxRequests])
	}
	return all
}

// between returns the timeline from span before now, in n points.
func (i *Inspector) between(now time.Time, span time.Duration, n int) []tally {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.timeline.points(now.UnixMilli(), span.Milliseconds()/int64(n), n)
}
