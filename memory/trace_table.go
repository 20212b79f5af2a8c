package memory

import (
	"slices"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/preface/preface/inject"
)

// A table is a set of sums in fixed memory. A new sum may push out an old one.
type table struct{ slots [tableSlots]atomic.Uint64 }

const tableSlots = 1 << 18

func (k Key) sum() uint64 { return xxh3.Hash(k[:]) }

func (t *table) has(sum uint64) bool { return t.slots[sum%tableSlots].Load() == sum }

func (t *table) add(sum uint64) { t.slots[sum%tableSlots].Store(sum) }

// extend adds a prompt and returns how many of its leading bytes were there
// already. A unit's sum covers all before it, so only the new ones are touched.
func (t *table) extend(scope uint64, units []inject.Unit) (stable int) {
	for _, unit := range slices.Backward(units) {
		if t.has(unit.Sum ^ scope) {
			return unit.End
		}
		t.add(unit.Sum ^ scope)
	}
	return 0
}

func (t *table) all() (sums []uint64) {
	for i := range t.slots {
		if sum := t.slots[i].Load(); sum != 0 {
			sums = append(sums, sum)
		}
	}
	return sums
}
