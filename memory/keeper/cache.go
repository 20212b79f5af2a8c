package keeper

import (
	"container/list"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/recall"
)

const (
	maxIndexBytes = 256 << 20
	// indexOverhead is about what an index costs beyond its own estimate.
	indexOverhead = 2 << 10
	indexIdle     = 30 * time.Minute
	// indexCheck bounds how long a replica holds, without showing it, text that another deleted.
	indexCheck = time.Minute
)

// indexCache holds the recall indexes of the users who were seen last.
type indexCache struct {
	life  context.Context
	vault memory.Vault
	limit int

	mu     sync.Mutex
	byUser map[memory.User]*userIndex
	order  list.List // of *userIndex, the last used first
	bytes  int
}

// userIndex is one user's episodes within one epoch, so it only ever grows.
type userIndex struct {
	user  memory.User
	epoch int64

	// Guarded by the cache's mu.
	seq     int64
	bytes   int
	used    time.Time
	place   *list.Element
	loading *load

	mu    sync.RWMutex
	index *recall.Index
}

// load is one read of the vault, which any number of requests may wait for.
type load struct {
	done chan struct{}
	err  error
}

func newIndexCache(life context.Context, v memory.Vault, limit int) *indexCache {
	return &indexCache{life: life, vault: v, limit: limit, byUser: map[memory.User]*userIndex{}}
}

// current returns an index that is at least as new as head. If ctx ends first,
// the loading goes on for the next request.
func (c *indexCache) current(ctx context.Context, u memory.User, head memory.Head) (*userIndex, error) {
	x := c.use(u, head.Epoch)
	for l := c.advance(x, head.Seq); l != nil; l = c.advance(x, head.Seq) {
		select {
		case <-l.done:
			if l.err != nil {
				return nil, l.err
			}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return x, nil
}

func (c *indexCache) use(u memory.User, epoch int64) *userIndex {
	c.mu.Lock()
	defer c.mu.Unlock()
	x := c.byUser[u]
	if x == nil || x.epoch != epoch {
		c.dropLocked(u)
		x = &userIndex{user: u, epoch: epoch, index: recall.NewIndex()}
		x.place, c.byUser[u] = c.order.PushFront(x), x
	}
	c.order.MoveToFront(x.place)
	x.used = time.Now()
	return x
}

// advance returns the load to wait for, or nil if x has reached seq.
func (c *indexCache) advance(x *userIndex, seq int64) *load {
	c.mu.Lock()
	defer c.mu.Unlock()
	if x.seq >= seq {
		return nil
	}
	if x.loading == nil {
		x.loading = &load{done: make(chan struct{})}
		go c.fill(x, x.seq, seq, x.loading)
	}
	return x.loading
}

// fill may read episodes beyond to. Adding them again later changes nothing.
func (c *indexCache) fill(x *userIndex, from, to int64, l *load) {
	defer close(l.done)
	ctx, cancel := context.WithTimeout(c.life, backgroundLimit)
	defer cancel()
	var episodes []memory.Episode
	if episodes, l.err = c.vault.Episodes(ctx, x.user, from); l.err != nil {
		episodes, to = nil, from
	}
	x.mu.Lock()
	x.index.Add(episodes...)
	bytes := x.index.Size() + indexOverhead
	x.mu.Unlock()

	c.mu.Lock()
	defer c.mu.Unlock()
	x.seq, x.loading = to, nil
	if c.byUser[x.user] != x {
		return // dropped meanwhile
	}
	c.bytes, x.bytes = c.bytes+bytes-x.bytes, bytes
	c.order.MoveToFront(x.place)
	// An index larger than the whole cache stays until another is loaded.
	for c.bytes > c.limit && c.order.Len() > 1 {
		c.dropLocked(c.oldestLocked().user)
	}
}

func (c *indexCache) oldestLocked() *userIndex { return c.order.Back().Value.(*userIndex) }

func (c *indexCache) drop(u memory.User) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropLocked(u)
}

func (c *indexCache) dropLocked(u memory.User) {
	if x := c.byUser[u]; x != nil {
		c.bytes -= x.bytes
		c.order.Remove(x.place)
		delete(c.byUser, u)
	}
}

// dropIdle drops the indexes that were last used before a time.
func (c *indexCache) dropIdle(before time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.order.Len() > 0 && c.oldestLocked().used.Before(before) {
		c.dropLocked(c.oldestLocked().user)
	}
}

// dropDeleted drops the indexes of users who have had something deleted through another replica.
func (c *indexCache) dropDeleted() {
	c.mu.Lock()
	held := slices.Collect(maps.Values(c.byUser))
	c.mu.Unlock()
	for _, x := range held {
		ctx, cancel := context.WithTimeout(c.life, backgroundLimit)
		head, err := c.vault.Head(ctx, x.user)
		cancel()
		if err != nil {
			return // until the next round
		}
		if head.Epoch != x.epoch {
			c.drop(x.user)
		}
	}
}

func (x *userIndex) search(q recall.Query) []recall.Hit {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.index.Search(q)
}

func (x *userIndex) len() int {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.index.Len()
}
