// Package rewrite takes a request from its path, headers and body to what the
// provider should get: it routes it, asks the ledger, and has inject splice it.
// Serving, previewing and analysing all go this way.
package rewrite

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
	"github.com/preface/preface/inject/reply"
	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/keeper"
)

// Incoming is a client's request.
type Incoming struct {
	// Path is raw and has no query. Endpoint is inject.Classify of it.
	Path     string
	Endpoint inject.Endpoint
	Header   *fasthttp.RequestHeader
	// Body has no content coding.
	Body []byte
	// Alloc, if set, gives the empty slice, with room for n bytes, that the new body is written to.
	Alloc func(n int) []byte
	// Credential is the caller's key, if it came in the query and not in a header.
	Credential []byte
	Tenant     string
	// Untrusted is set for a caller that may not name a user.
	Untrusted bool
	Now       time.Time
}

// A Rewriter is safe for concurrent use, once its fields are set.
type Rewriter struct {
	// Keeper, unless nil, has users' memory.
	Keeper *keeper.Keeper
	// Summarised, unless nil, is told how each attempt at a summary ended.
	Summarised func(route string, err error)

	ledger  *memory.Ledger
	writers writers
}

// New returns a Rewriter that keeps conversations in ledger.
func New(ledger *memory.Ledger) *Rewriter { return &Rewriter{ledger: ledger} }

// An Exchange is one request on its way to the provider, and its reply.
type Exchange struct {
	Target
	// Result's Body is what to send. If nothing changed, it is the Incoming's own.
	inject.Result
	// Stream is set if the client asked for a stream.
	Stream bool
	// Version is the prompt's. It is empty if the request was bypassed.
	Version string
	// User and Conversation are the ids that the request gave, if any.
	User, Conversation string
	// Prefix and Lineage are zero unless the request asks for a reply.
	Prefix inject.Prefix
	memory.Lineage
	// StoreErr is a failure of a store that the request went on without.
	StoreErr error
	// Ask must be set before Finish if Asks reports that it will be used.
	Ask keeper.Asker

	rewriter *Rewriter
	visit    *memory.Visit // found, until the reply is recorded
	found    memory.Visit
	turn     inject.Turn
	lesson   *lesson
	draft    *draft
	// patience is what is left of memory.deadline, if that applies.
	patience time.Duration
}

var exchanges = sync.Pool{New: func() any { return new(Exchange) }}

// Release lets a later request reuse x's memory. It is optional, and nothing may use x afterwards.
func (x *Exchange) Release() {
	if x.draft == nil { // or the summary that is being written still has the visit
		*x = Exchange{}
		exchanges.Put(x)
	}
}

// Asks reports whether a model may be asked something once the reply has come.
func (x *Exchange) Asks() bool {
	return x.visit != nil && (x.draft != nil || x.lesson != nil && x.Route.Memory.Extract != "")
}

// Rewrite prepares a Generate or Count request. A refusal is an *inject.Error.
func (r *Rewriter) Rewrite(ctx context.Context, cfg *config.Config, in *Incoming) (*Exchange, error) {
	return r.inspect(ctx, cfg, in, func(*inject.Request) {})
}

// inspect is Rewrite, and shows the outline of a rewritten request to look.
//
// The outline is released before the request is sent. Its working memory then
// serves the next request while it is still in the processor's cache.
func (r *Rewriter) inspect(ctx context.Context, cfg *config.Config, in *Incoming, look func(*inject.Request)) (*Exchange, error) {
	req, err := inject.Read(in.Endpoint, in.Body, cfg.Limits)
	x := exchanges.Get().(*Exchange)
	x.Target, x.rewriter = locate(cfg, in, req), r
	switch {
	case err != nil && x.Bypassed:
		x.Body = in.Body
		return x, nil // the provider may read what preface cannot
	case err != nil:
		return nil, err
	}
	defer req.Release()
	if req.Alloc, req.Turn = in.Alloc, &x.turn; x.Bypassed {
		x.Body, x.Stream = req.Untouched(), req.Stream
		return x, nil
	}
	if err := r.rewrite(ctx, x, in, req); err != nil {
		return nil, err
	}
	look(req)
	x.Units = nil
	return x, nil
}

func (r *Rewriter) rewrite(ctx context.Context, x *Exchange, in *Incoming, req *inject.Request) error {
	values, err := readValues(x.Route, in, req)
	if err != nil {
		return err
	}
	caller := memory.Caller{Tenant: in.Tenant, Route: x.Route.Name, User: values.User, Conversation: values.Conversation, Credential: Credential(in.Header)}
	if caller.Credential == nil {
		caller.Credential = in.Credential
	}
	x.User, x.Conversation = values.User, values.Conversation
	visit, policy := r.consult(ctx, x, &caller, req, values)

	if x.Result, err = req.Rewrite(policy, values, &visit.History); err != nil {
		if _, refusal := errors.AsType[*inject.Error](err); !refusal {
			err = fmt.Errorf("render the prompt of route %q: %w", x.Route.Name, err)
		}
		return err
	}
	x.Stream, x.Version = req.Stream, policy.Prompt.Version()
	if x.Turn != nil {
		x.Version = x.Turn.Prompt.Version()
		if req.Kind == inject.Generate {
			x.visit, x.Prefix = visit, visit.Judge(req, &x.Result)
			x.Lineage = visit.Lineage()
		}
	}
	return nil
}

// consult asks the stores about the request, and adds what they know to v.
func (r *Rewriter) consult(ctx context.Context, x *Exchange, c *memory.Caller, req *inject.Request, v *inject.Values) (visit *memory.Visit, policy *inject.Policy) {
	m := &x.Route.Memory
	remembers := c.User != "" && r.Keeper != nil && !v.MemoryOff
	if m.Deadline > 0 && (remembers || r.ledger.Shared()) {
		// A fifth is kept back, so that a slow lookup does not cost the turn its record too.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, m.Deadline-m.Deadline/5)
		defer func(start time.Time) {
			x.patience = max(m.Deadline-time.Since(start), 1)
			cancel()
		}(time.Now())
	}
	prompt := drawn(x.Route, c, req)
	visit, x.StoreErr = &x.found, r.ledger.Find(ctx, &x.found, c, req, prompt, v.Now)
	policy = policyFor(x.Route, prompt, visit.Pin)
	summarises := m.Summary.Model != "" && !v.MemoryOff
	if visit.Blind() || !remembers && !summarises {
		return visit, policy
	}
	at := req.Survey(&visit.History)
	if summarises && at.Fresh {
		x.StoreErr = errors.Join(x.StoreErr, r.compact(ctx, x, req, visit, policy.Prompt, v))
	}
	if remembers {
		x.StoreErr = errors.Join(x.StoreErr, r.remember(ctx, x, memory.User{Tenant: c.Tenant, ID: c.User}, req, visit, &at, v))
	}
	return visit, policy
}

// Recover looks at the body of the provider's 400. If preface's own edit may have
// unbound signed reasoning, it changes Body and Beta, once, and reports that
// they should be sent.
func (x *Exchange) Recover(errorBody []byte) bool {
	return !x.Prefix.Cause.ClientEdit() && x.Result.Recover(errorBody)
}

// Finish records a successful reply, whole or as far as it got, and learns from it.
// Call it before the client can see the reply's end. Only the first call counts.
func (x *Exchange) Finish(ctx context.Context, r *reply.Reply) error {
	visit := x.visit
	if visit == nil {
		return nil
	}
	if x.patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, x.patience)
		defer cancel()
	}
	chains := make([]inject.Chain, 0, 4)
	for i := range r.Choices {
		if c := &r.Choices[i]; r.Finished || len(c.Text) > 0 || len(c.Calls) > 0 {
			chains = x.Turn.AppendAfter(chains, c)
		}
	}
	l := x.lesson
	if l != nil {
		l.hear(r, &x.Route.Memory, visit)
	}
	err := x.Record(ctx, r.ID, chains...)
	if l != nil {
		if learnErr := x.rewriter.Keeper.Learn(ctx, &x.Route.Memory, l.user, l.epoch, l.Exchange, x.Ask); learnErr != nil {
			err = errors.Join(err, fmt.Errorf("capture the exchange: %w", learnErr))
		}
	}
	if x.draft != nil && x.Ask != nil {
		x.rewriter.summarise(x, visit)
	}
	return err
}

// Record is Finish for a reply that is known only by its id and by the chains of later requests.
func (x *Exchange) Record(ctx context.Context, id string, chains ...inject.Chain) error {
	visit := x.visit
	if x.visit = nil; visit == nil {
		return nil
	}
	return visit.Record(ctx, x.Turn, id, chains)
}
