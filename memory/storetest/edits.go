package storetest

import (
	"errors"
	"maps"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/preface/preface/memory"
)

func putIfComparesTheData(t *testing.T, s memory.Store) {
	for _, step := range []struct {
		old, data string
		put       bool
	}{
		{"absent", "a", false}, {"", "a\x00\xff", true}, {"", "b", false}, {"a", "b", false},
		{"a\x00\xff", "", true}, {"", "c", true}, {"cc", "d", false},
	} {
		var old []byte
		if step.old != "" {
			old = []byte(step.old)
		}
		if put, err := s.PutIf(t.Context(), memory.Record{Key: Key(0), Data: []byte(step.data)}, old); err != nil || put != step.put {
			t.Fatalf("%+v gave %v, %v", step, put, err)
		}
	}
	Want(t, s, 0, "c")
}

func putIfLosesNoUpdate(t *testing.T, s memory.Store) { Count(t, s, s, s, s) }

// Count has the stores, which must see the same records, race to raise one counter with PutIf.
func Count(t *testing.T, stores ...memory.Store) {
	const each = 25
	var wg sync.WaitGroup
	for _, s := range stores {
		wg.Go(func() {
			for done := 0; done < each; {
				found, err := s.Get(t.Context(), []memory.Key{Key(0)})
				old := append(found, memory.Record{})[0].Data
				n, _ := strconv.Atoi(string(old)) // 0 at first
				put, putErr := s.PutIf(t.Context(), memory.Record{Key: Key(0), Data: []byte(strconv.Itoa(n + 1))}, old)
				if err != nil || putErr != nil {
					t.Error(err, putErr)
					return
				}
				if put {
					done++
				}
			}
		})
	}
	wg.Wait()
	Want(t, stores[0], 0, strconv.Itoa(each*len(stores)))
}

// PutOwned stores data under Key(n) for an owner, or ends the test.
func PutOwned(t testing.TB, s memory.Store, owner byte, n int, data string) {
	t.Helper()
	check(t, s.Put(t.Context(), memory.Record{Key: Key(n), Owner: [16]byte{owner}, Data: []byte(data)}))
}

func wantOwned(t *testing.T, s memory.Store, owner byte, want map[memory.Key]string) {
	t.Helper()
	found, err := s.Owned(t.Context(), [16]byte{owner})
	check(t, err)
	got := map[memory.Key]string{}
	for _, r := range found {
		got[r.Key] = string(r.Data)
	}
	if len(found) != len(want) || !maps.Equal(got, want) {
		t.Fatalf("owner %d has %d records, want %d, or they differ", owner, len(found), len(want))
	}
}

func ownedListsOneOwner(t *testing.T, s memory.Store) {
	PutOwned(t, s, 0, 0, "nobody's")
	PutOwned(t, s, 1, 1, "replaced")
	PutOwned(t, s, 1, 2, "given away")
	wantOwned(t, s, 1, map[memory.Key]string{Key(1): "replaced", Key(2): "given away"})
	PutOwned(t, s, 1, 1, "first's")
	PutOwned(t, s, 2, 2, "second's")
	wantOwned(t, s, 1, map[memory.Key]string{Key(1): "first's"})
	wantOwned(t, s, 2, map[memory.Key]string{Key(2): "second's"})
	wantOwned(t, s, 0, nil)
	wantOwned(t, s, 3, nil)

	for _, owner := range []byte{0, 1, 3} {
		check(t, s.Scrub(t.Context(), [16]byte{owner}, func(memory.Record) []byte { return nil }))
	}
	Want(t, s, 0, "nobody's")
	Want(t, s, 1, "")
	Want(t, s, 2, "second's")
}

func scrubEditsOneOwner(t *testing.T, s memory.Store) {
	const records = 600
	used := time.Unix(time.Now().Unix()-60, 0)
	actions := []string{"keep", "edit", "delete"}
	for n := range records {
		check(t, s.Put(t.Context(), memory.Record{Key: Key(n), Owner: [16]byte{1}, Data: []byte(actions[n%3]), Used: used}))
	}
	PutOwned(t, s, 2, -1, "delete")
	check(t, s.Scrub(t.Context(), [16]byte{1}, func(r memory.Record) []byte {
		return map[string][]byte{"keep": r.Data, "edit": []byte("edited")}[string(r.Data)]
	}))
	left := map[memory.Key]string{}
	for n := range records {
		data := []string{"keep", "edited", ""}[n%3]
		if Want(t, s, n, data); data != "" {
			left[Key(n)] = data
		}
	}
	wantOwned(t, s, 1, left)
	Want(t, s, -1, "delete")
	if found, err := s.Get(t.Context(), []memory.Key{Key(1)}); err != nil || !found[0].Used.Equal(used) {
		t.Errorf("an edited record is %v, %v, want it last used at %v", found, err, used)
	}
	PutOwned(t, s, 1, 2, "afterwards")
	Want(t, s, 2, "afterwards")
}

func scrubDisturbsNoOtherWriter(t *testing.T, s memory.Store) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() {
		for n := range 10 {
			err := s.Put(t.Context(), memory.Record{Key: Key(n + 1), Owner: [16]byte{1}, Data: []byte("gone")})
			if err := errors.Join(err, s.Scrub(t.Context(), [16]byte{1}, func(memory.Record) []byte { return nil })); err != nil {
				t.Error(err)
			}
		}
	})
	Count(t, s, s)
	wg.Wait()
	Want(t, s, 0, "50")
	wantOwned(t, s, 1, nil)
}

// Expiry holds a new store that expires records, after an hour, to that.
func Expiry(t *testing.T, s memory.Store) {
	ago := func(d time.Duration) time.Time { return time.Unix(time.Now().Add(-d).Unix(), 0) }
	old := memory.Record{Key: Key(0), Owner: [16]byte{1}, Data: []byte("old"), Used: ago(50 * time.Minute)}
	expired := memory.Record{Key: Key(1), Owner: [16]byte{1}, Data: []byte("expired"), Used: ago(61 * time.Minute)}
	check(t, s.Put(t.Context(), old))
	check(t, s.Put(t.Context(), expired))
	Want(t, s, 1, "")
	wantOwned(t, s, 1, map[memory.Key]string{Key(0): "old"})
	if put, err := s.PutIf(t.Context(), memory.Record{Key: Key(1), Data: []byte("new")}, nil); err != nil || !put {
		t.Errorf("PutIf over an expired record gave %v, %v", put, err)
	}

	start := ago(0)
	first, err := s.Get(t.Context(), []memory.Key{old.Key})
	check(t, err)
	second, err := s.Get(t.Context(), []memory.Key{old.Key})
	check(t, err)
	if len(first) != 1 || len(second) != 1 || !first[0].Used.Equal(old.Used) || second[0].Used.Before(start) {
		t.Errorf("read %v and then %v, want the first read to count as use", first, second)
	}
}
