package sqlite

import (
	"github.com/zeebo/xxh3"

	"github.com/preface/preface/memory"
)

// hashOf shortens a key for the index. Hashes are stored, so it cannot change.
// Records are checked against the whole key: a collision can only cause a miss.
func hashOf(key *memory.Key) uint64 { return xxh3.Hash(key[:]) }

// A record's place is a pack's number, from 1, or absent, or, below that, a place in the queue.
const absent int64 = 0

// An index says where the latest record for each key's hash is. It has shards
// so that growing or pruning it never holds the lock for long.
type index struct {
	shards [256]table
	floor  int64 // packs below this are gone
	risk   int64 // packs below this may soon go, to make room
	pruned int64 // floor, when the shards were last pruned
}

func (x *index) live(at int64) bool { return at < absent || at >= x.floor }

func (x *index) get(hash uint64) int64 {
	if at := x.shards[hash>>56].get(hash); x.live(at) {
		return at
	}
	return absent
}

// prune frees one shard's entries for packs that are gone.
func (x *index) prune(shard int) {
	x.shards[shard].rebuild(x.live)
	x.pruned = x.floor
}

// placeLocked says where the record for hash now is. One that was queued no longer waits.
func (s *Store) placeLocked(hash uint64, at int64) {
	if was := s.index.shards[hash>>56].set(hash, at); was < absent {
		s.queue.at(was).waiting = false
		s.queue.waiting--
	}
}

// An entry is a record in memory.
type entry struct {
	memory.Record
	hash uint64
	pack int64 // where it is on disk, once it is
	put  int64 // when Put took it, in Unix nanoseconds, if it has an owner
	// refresh marks a copy queued only to note a use. It yields to any newer
	// record, whichever process wrote that.
	refresh bool
	// waiting is set while it is queued and nothing has superseded it.
	waiting bool
}

// size estimates the memory that holding e takes.
func (e *entry) size() int { return cap(e.Data) + 160 }

// maxQueued bounds the memory of records that wait for the disk.
const maxQueued = 32 << 20

// A queue holds the records that are not on disk yet.
type queue struct {
	order   []*entry // oldest first, superseded ones included
	popped  int64
	waiting int // of order
	size    int
}

// push returns e's place, or absent if the queue is full.
func (q *queue) push(e *entry) int64 {
	if q.size >= maxQueued {
		return absent
	}
	q.order, e.waiting = append(q.order, e), true
	q.waiting++
	q.size += e.size()
	return -q.popped - int64(len(q.order))
}

func (q *queue) at(place int64) *entry { return q.order[-place-q.popped-1] }

// peek returns the current entries among the oldest n, which take about limit bytes.
func (q *queue) peek(limit int) (current []*entry, n int) {
	current = make([]*entry, 0, q.waiting)
	for ; n < len(q.order) && limit > 0; n++ {
		if e := q.order[n]; e.waiting {
			current = append(current, e)
			limit -= e.size()
		}
	}
	return current, n
}

// pop forgets the oldest n entries.
func (q *queue) pop(n int) {
	for _, e := range q.order[:n] {
		q.size -= e.size()
	}
	clear(q.order[:n])
	q.order, q.popped = q.order[n:], q.popped+int64(n)
}

// maxCached bounds the memory of records kept to save reading them.
const maxCached = 8 << 20

// A cache holds recently used records in two generations. When the young one
// is full, the old one is dropped.
type cache struct {
	young, old map[uint64]*entry
	size       int // of young
}

// get returns the cached record for hash, if it is the one in the given pack.
func (c *cache) get(hash uint64, pack int64) *entry {
	if e := c.young[hash]; e != nil && e.pack == pack {
		return e
	}
	if e := c.old[hash]; e != nil && e.pack == pack {
		c.add(e)
		return e
	}
	return nil
}

func (c *cache) add(e *entry) {
	if e.size() > maxCached/4 {
		return
	}
	if c.young == nil || c.size+e.size() > maxCached/2 {
		c.young, c.old, c.size = c.old, c.young, 0
		if clear(c.young); c.young == nil {
			c.young = map[uint64]*entry{}
		}
	}
	c.young[e.hash] = e
	c.size += e.size()
}
