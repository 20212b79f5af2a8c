// Package storetest holds implementations of [memory.Store] and [memory.Vault] to their contracts.
package storetest

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/preface/preface/memory"
)

// Run runs the suite. Each call of open must return a new, empty store, with
// room for some megabytes and a clock that tells the real time. Run closes it.
func Run(t *testing.T, open func(*testing.T) memory.Store) {
	for name, test := range map[string]func(*testing.T, memory.Store){
		"RecordsComeBackAsPut":        recordsComeBackAsPut,
		"EveryByteOfAKeyCounts":       everyByteOfAKeyCounts,
		"TheLastPutWins":              theLastPutWins,
		"WritersReadTheirOwnWrites":   writersReadTheirOwnWrites,
		"VersionsAreKept":             versionsAreKept,
		"ASnapshotIsTakenOnce":        aSnapshotIsTakenOnce,
		"PutIfComparesTheData":        putIfComparesTheData,
		"PutIfLosesNoUpdate":          putIfLosesNoUpdate,
		"OwnedListsOneOwner":          ownedListsOneOwner,
		"ScrubEditsOneOwner":          scrubEditsOneOwner,
		"ScrubDisturbsNoOtherWriter":  scrubDisturbsNoOtherWriter,
		"AClosedStoreRefusesAllCalls": aClosedStoreRefusesAllCalls,
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t)
			test(t, s)
			check(t, s.Close())
		})
	}
}

// Key returns the nth key of one scope.
func Key(n int) memory.Key {
	key := memory.Key(sha256.Sum256(fmt.Append(nil, n)))
	copy(key[:16], "one shared scope")
	return key
}

// Put stores data under Key(n), or ends the test.
func Put(t testing.TB, s memory.Store, n int, data string) {
	t.Helper()
	check(t, s.Put(t.Context(), memory.Record{Key: Key(n), Data: []byte(data)}))
}

// Want fails the test unless Key(n) holds data, or is absent if data is empty.
func Want(t testing.TB, s memory.Store, n int, data string) {
	t.Helper()
	found, err := s.Get(t.Context(), []memory.Key{Key(n)})
	check(t, err)
	if data == "" && len(found) == 0 || data != "" && len(found) == 1 && string(found[0].Data) == data {
		return
	}
	var got []string
	for _, r := range found {
		got = append(got, string(r.Data))
	}
	t.Fatalf("record %d is %.40q, want %.40q", n, got, data)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func recordsComeBackAsPut(t *testing.T, s memory.Store) {
	start := time.Now().Truncate(time.Second)
	put := map[memory.Key]memory.Record{}
	keys := []memory.Key{Key(-1)}
	for i, data := range [][]byte{nil, {0}, []byte("text \xff\x00"), bytes.Repeat([]byte("x"), 1<<20)} {
		r := memory.Record{Key: Key(i), Owner: [16]byte{15: byte(i)}, Data: data}
		check(t, s.Put(t.Context(), r))
		put[r.Key] = r
		keys = append(keys, r.Key, Key(-2-i))
	}
	found, err := s.Get(t.Context(), keys)
	check(t, err)
	if len(found) != len(put) {
		t.Fatalf("found %d records, want %d", len(found), len(put))
	}
	for _, got := range found {
		if want, ok := put[got.Key]; !ok || got.Owner != want.Owner || !bytes.Equal(got.Data, want.Data) {
			t.Errorf("record %x came back changed", got.Key)
		}
		if got.Used.Before(start) || got.Used.After(time.Now()) {
			t.Errorf("Used is %v, want the time of the Put", got.Used)
		}
		delete(put, got.Key)
	}
}

func everyByteOfAKeyCounts(t *testing.T, s memory.Store) {
	Put(t, s, 0, "original")
	for i := range len(memory.Key{}) {
		key := Key(0)
		key[i] ^= 1
		if found, err := s.Get(t.Context(), []memory.Key{key}); err != nil || len(found) != 0 {
			t.Fatalf("a key that differs in byte %d found %v, %v", i, found, err)
		}
		check(t, s.Put(t.Context(), memory.Record{Key: key, Data: []byte("neighbour")}))
	}
	Want(t, s, 0, "original")
}

func theLastPutWins(t *testing.T, s memory.Store) {
	random := rand.New(rand.NewPCG(1, 2))
	model := map[int]string{}
	for step := range 2000 {
		if n := random.IntN(300); random.IntN(2) == 0 {
			model[n] = fmt.Sprint(step)
			Put(t, s, n, model[n])
		} else {
			Want(t, s, n, model[n])
		}
	}
}

func writersReadTheirOwnWrites(t *testing.T, s memory.Store) {
	var wg sync.WaitGroup
	for writer := range 8 {
		wg.Go(func() {
			for step := range 150 {
				r := memory.Record{Key: Key(writer*10 + step%10), Data: fmt.Append(nil, step)}
				putErr := errors.Join(s.PutVersion(t.Context(), "v", []byte("source")), s.Put(t.Context(), r))
				found, err := s.Get(t.Context(), []memory.Key{r.Key})
				if putErr != nil || err != nil || len(found) != 1 || !bytes.Equal(found[0].Data, r.Data) {
					t.Errorf("step %d read %v; errors: %v, %v", step, found, putErr, err)
					return
				}
			}
		})
	}
	wg.Wait()
}

func versionsAreKept(t *testing.T, s memory.Store) {
	for range 2 {
		source := []byte("source")
		check(t, s.PutVersion(t.Context(), "v1", source))
		clear(source)
		if got, err := s.Version(t.Context(), "v1"); err != nil || string(got) != "source" {
			t.Errorf("Version = %q, %v", got, err)
		}
	}
	if _, err := s.Version(t.Context(), "v2"); !errors.Is(err, memory.ErrNotFound) {
		t.Errorf("an unknown version gave %v, want ErrNotFound", err)
	}
}

func aSnapshotIsTakenOnce(t *testing.T, s memory.Store) {
	check(t, s.PutSnapshot(t.Context(), []byte("first")))
	check(t, s.PutSnapshot(t.Context(), []byte("second")))
	if got, err := s.Snapshot(t.Context()); err != nil || string(got) != "second" {
		t.Errorf("Snapshot = %q, %v, want the last one put", got, err)
	}
	if got, err := s.Snapshot(t.Context()); err != nil || got != nil {
		t.Errorf("Snapshot again = %q, %v, want nil", got, err)
	}
}

func aClosedStoreRefusesAllCalls(t *testing.T, s memory.Store) {
	check(t, s.Close())
	ctx := t.Context()
	_, get := s.Get(ctx, []memory.Key{Key(0)})
	_, version := s.Version(ctx, "v")
	_, snapshot := s.Snapshot(ctx)
	_, putIf := s.PutIf(ctx, memory.Record{}, []byte("old"))
	_, owned := s.Owned(ctx, [16]byte{1})
	for name, err := range map[string]error{
		"PutIf": putIf, "Owned": owned, "Scrub": s.Scrub(ctx, [16]byte{1}, func(memory.Record) []byte { return nil }),
		"Get": get, "Put": s.Put(ctx, memory.Record{}),
		"Version": version, "PutVersion": s.PutVersion(ctx, "v", nil),
		"Snapshot": snapshot, "PutSnapshot": s.PutSnapshot(ctx, nil),
	} {
		if !errors.Is(err, memory.ErrClosed) {
			t.Errorf("%s gave %v, want ErrClosed", name, err)
		}
	}
}
