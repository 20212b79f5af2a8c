package memory

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/preface/preface/inject"
)

// A thread is the latest request of one branch of a conversation. Every reply
// in the branch leads to it, so an edit far back is still compared with it.
type thread struct {
	Trace *inject.Trace
	At    time.Time
	// ID is the Serial of the conversation's first request, and Serial that of this one.
	ID, Serial uint64
	// Blind is set if the request went out while the store was failing.
	Blind bool
}

// A Lineage places a request among those that this process has seen.
type Lineage struct {
	// Thread stays the same through a conversation's requests and branches.
	Thread uint64
	// Serial names the request, and Previous, unless it is zero, the one that it was compared with.
	Serial, Previous uint64
}

// Lineage numbers the request. Call it once, after Judge.
func (v *Visit) Lineage() Lineage {
	previous := v.from.Serial
	v.from.Serial = v.ledger.serial.Add(1)
	v.from.ID = cmp.Or(v.from.ID, v.from.Serial)
	return Lineage{v.from.ID, v.from.Serial, previous}
}

// threadState is a thread as it was when a request looked.
type threadState struct {
	thread
	live *thread
	// foundBy is the sum of the key that led to it.
	foundBy uint64
}

// threads finds threads by the sums of their replies' keys, in bounded memory:
// when the recent generation is full, the one before it is forgotten.
type threads struct {
	mu          sync.Mutex
	recent, old map[uint64][]*thread
	bytes       int // in recent
}

const (
	generationBytes = 4 << 20
	bytesPerKey     = 96
	// maxSharing bounds the threads that one reply leads to.
	maxSharing = 8
)

// find returns the threads of the last of keys that has any, oldest first.
func (t *threads) find(keys []Key) (found []threadState) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, key := range slices.Backward(keys) {
		for _, live := range t.get(key.sum()) {
			found = append(found, threadState{*live, live, key.sum()})
		}
		if found != nil {
			break
		}
	}
	return found
}

func (t *threads) get(sum uint64) []*thread {
	if list, ok := t.recent[sum]; ok {
		return list
	}
	return t.old[sum]
}

// advance makes trace the latest request of from's thread, or of a new one if
// that has moved on or the request went back, and files it under keys. A new
// branch is also filed where it forks, for a request that goes back there again.
func (t *threads) advance(from threadState, trace *inject.Trace, now time.Time, keys []Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	live, size := from.live, trace.Size()
	if live == nil || live.Trace != from.Trace || !trace.Partial && len(trace.Messages) <= len(from.Trace.Messages) {
		if live = new(thread); from.foundBy != 0 && !trace.Partial {
			t.add(from.foundBy, live, size)
			size = 0
		}
	}
	*live = thread{trace, now, from.ID, from.Serial, from.Blind}
	for _, key := range keys {
		t.add(key.sum(), live, size)
		size = 0
	}
}

func (t *threads) add(sum uint64, live *thread, size int) {
	if t.bytes += size + bytesPerKey; t.recent == nil || t.bytes > generationBytes {
		t.recent, t.old, t.bytes = t.old, t.recent, size+bytesPerKey
		if clear(t.recent); t.recent == nil {
			t.recent = map[uint64][]*thread{}
		}
	}
	list := t.get(sum)
	if !slices.Contains(list, live) {
		list = append(slices.Clip(list[max(len(list)+1-maxSharing, 0):]), live)
	}
	t.recent[sum] = list
}
