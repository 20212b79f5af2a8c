// Package remote holds what the stores on other servers have in common: a link
// that fails fast while its server is away.
package remote

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/preface/preface/memory"
)

const (
	// Patience is how long a server may take to connect or to answer a ping.
	Patience = 2 * time.Second

	callTimeout    = 30 * time.Second // for a context with no deadline
	migrateTimeout = 5 * time.Minute
	retryEvery     = 100 * time.Millisecond
	reportEvery    = time.Minute
)

// A Refusal is a failure that waiting will not mend, such as a wrong password.
type Refusal struct{ error }

// Refuse marks err as a Refusal.
func Refuse(err error) error { return Refusal{err} }

func (r Refusal) Unwrap() error { return r.error }

// Newer is the Refusal of a store whose layout this release does not know.
func Newer(found, known int) error {
	return Refuse(fmt.Errorf("written by a newer release (schema %d; this one knows up to %d): upgrade, or use another database", found, known))
}

// A Server is what a Link watches.
type Server struct {
	// Name starts every error. It must hold no password.
	Name string
	// Ping makes a round trip.
	Ping func(context.Context) error
	// Migrate brings the layout up to date. It runs before the first call and after each outage.
	Migrate func(context.Context) error
	// OnError, if set, hears of outages, at most once a minute.
	OnError func(error)
}

// A Link lets calls through while its server answers. A call that fails has it
// ping the server; if that fails too, calls fail at once until a ping succeeds.
type Link struct {
	server  Server
	down    atomic.Pointer[error]
	outages atomic.Int64
	suspect chan struct{}
	ctx     context.Context // ends when the link is closed
	stop    context.CancelFunc
	stopped chan struct{}
}

// Connect returns a Link once the server is ready, has failed or has had
// Patience to answer. It fails only with a Refusal, or when ctx ends.
func Connect(ctx context.Context, s Server) (*Link, error) {
	l := &Link{server: s, suspect: make(chan struct{}, 1), stopped: make(chan struct{})}
	l.ctx, l.stop = context.WithCancel(context.Background())
	l.down.Store(new(fmt.Errorf("%s is not ready yet", s.Name)))
	first := make(chan error, 1)
	go l.watch(first)
	var err error
	select {
	case err = <-first:
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(2 * Patience):
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Link) watch(first chan<- error) {
	defer close(l.stopped)
	var reported time.Time
	for ; ; first = nil {
		err := l.probe()
		if _, refused := errors.AsType[Refusal](err); refused && first != nil {
			first <- err
			first = nil
			reported = time.Now() // by Connect's caller, unless it has stopped waiting
		}
		if err != nil && l.ctx.Err() == nil && l.server.OnError != nil && time.Since(reported) >= reportEvery {
			reported = time.Now()
			l.server.OnError(err)
		}
		if first != nil {
			close(first)
		}
		suspect, retry := l.suspect, (<-chan time.Time)(nil)
		if err != nil {
			suspect, retry = nil, time.After(retryEvery)
		}
		select {
		case <-l.ctx.Done():
			return
		case <-suspect:
		case <-retry:
		}
	}
}

// probe finds out whether the server is up, and notes the answer.
func (l *Link) probe() error {
	within := func(limit time.Duration, f func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(l.ctx, limit)
		defer cancel()
		return f(ctx)
	}
	err := within(Patience, l.server.Ping)
	if err == nil && l.down.Load() != nil {
		err = within(migrateTimeout, l.server.Migrate)
	}
	if err == nil {
		l.down.Store(nil)
		return nil
	}
	err = fmt.Errorf("cannot use %s: %w", l.server.Name, err)
	l.outages.Add(1)
	l.down.Store(&err)
	return err
}

// Err returns why a call would fail at once, or nil.
func (l *Link) Err() error {
	if l.ctx.Err() != nil {
		return memory.ErrClosed
	}
	if err := l.down.Load(); err != nil {
		return *err
	}
	return nil
}

// Do makes a call, with a deadline, unless the server is known to be away.
func (l *Link) Do(ctx context.Context, call func(context.Context) error) error {
	if err := l.Err(); err != nil {
		return err
	}
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, callTimeout)
		defer cancel()
	}
	err := call(ctx)
	if err == nil {
		return nil
	}
	select {
	case l.suspect <- struct{}{}:
	default:
	}
	// A socket's deadline can fire just before the context's own timer.
	if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
		err = context.DeadlineExceeded
	}
	return fmt.Errorf("%s: %w", l.server.Name, err)
}

// Close stops the watch. It may be repeated.
func (l *Link) Close() {
	l.stop()
	<-l.stopped
}
