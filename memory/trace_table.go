package memory

import (
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/preface/preface/inject"
)

// A table is a set of sums in fixed memory. A new sum may push out an old one.
type table struct {
	mu    sync.Mutex // not atomics, which would wait out one cache miss at a time
	slots [tableSlots]uint64
}

const tableSlots = 1 << 18

func (k Key) sum() uint64 { return xxh3.Hash(k[:]) }

func (t *table) has(sum uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.slots[sum%tableSlots] == sum
}

func (t *table) add(sum uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.slots[sum%tableSlots] = sum
}

// extend adds a prompt and returns how many of its leading bytes were there
// already. A unit's sum covers all before it, so only the new ones are touched.
func (t *table) extend(scope uint64, units []inject.Unit) (stable int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, unit := range slices.Backward(units) {
		sum := unit.Sum ^ scope
		slot := &t.slots[sum%tableSlots]
		if *slot == sum {
			return unit.End
		}
		*slot = sum
	}
	return 0
}

func (t *table) all() []uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(t.slots[:]), func(sum uint64) bool { return sum == 0 })
}
