package remote

import (
	"context"
	"sync"
	"time"

	"github.com/preface/preface/memory/internal/life"
)

const (
	// resendEvery bounds how long a server that has lost a version goes without it.
	resendEvery = time.Minute
	maxVersions = 1024
)

// Versions makes it cheap to put the same prompt version with every request.
// The zero value is ready.
type Versions struct {
	mu   sync.Mutex
	sent map[string]sent
}

type sent struct {
	at      time.Time
	outages int64
}

// Put calls put through l, unless that was done for id a short while ago with no outage since.
func (v *Versions) Put(ctx context.Context, l *Link, span life.Span, id string, put func(context.Context) error) error {
	now := sent{time.Now(), l.outages.Load()}
	v.mu.Lock()
	last := v.sent[id]
	v.mu.Unlock()
	if last.outages == now.outages && now.at.Sub(last.at) < min(resendEvery, time.Duration(span.Refresh)*time.Second) {
		return l.Err()
	}
	if err := l.Do(ctx, put); err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.sent == nil || len(v.sent) >= maxVersions {
		v.sent = map[string]sent{}
	}
	v.sent[id] = now
	return nil
}
