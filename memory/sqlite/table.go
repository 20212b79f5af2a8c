package sqlite

// A table maps well-mixed hashes to places other than absent, by open addressing.
//
// Most look-ups are for keys that are not there, in a table too large for the
// processor's cache. Here each costs one miss, which those of a request's other
// keys overlap. A Go map was a twentieth of a small request's cost.
type table struct {
	slots []slot // a power of two, at most three quarters used
	used  int
}

// A slot with hash 0 is free, so that hash is stored as 1.
type slot struct {
	hash uint64
	at   int64
}

// find returns the slot that has hash, or the free one where it would go.
func (t *table) find(hash uint64) *slot {
	mask := uint64(len(t.slots) - 1)
	for i := hash; ; i++ {
		if s := &t.slots[i&mask]; s.hash == hash || s.hash == 0 {
			return s
		}
	}
}

func (t *table) get(hash uint64) int64 {
	if t.used == 0 {
		return absent
	}
	return t.find(max(hash, 1)).at
}

// set returns the place that hash had.
func (t *table) set(hash uint64, at int64) (was int64) {
	if 4*t.used >= 3*len(t.slots) {
		t.rebuild(func(int64) bool { return true })
	}
	hash = max(hash, 1)
	s := t.find(hash)
	if was = s.at; s.hash == 0 {
		t.used++
	}
	*s = slot{hash, at}
	return was
}

// rebuild keeps the places that keep accepts, with room for as many again.
func (t *table) rebuild(keep func(at int64) bool) {
	kept := func(s slot) bool { return s.at != absent && keep(s.at) }
	old, n, size := t.slots, 0, 8
	for _, s := range old {
		if kept(s) {
			n++
		}
	}
	for size < 2*n {
		size *= 2
	}
	t.slots, t.used = make([]slot, size), n
	for _, s := range old {
		if kept(s) {
			*t.find(s.hash) = s
		}
	}
}
