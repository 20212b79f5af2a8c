package sqlite

import (
	"maps"
	"testing"

	"pgregory.net/rapid"
)

func TestATableAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var got table
		want := map[uint64]int64{}
		hashes, places := rapid.Uint64Range(1, 200), rapid.Int64Range(-3, 9)
		t.Repeat(map[string]func(*rapid.T){
			"set": func(t *rapid.T) {
				for _, hash := range rapid.SliceOf(hashes).Draw(t, "hashes") {
					at := places.Draw(t, "at")
					if was := got.set(hash, at); was != want[hash] {
						t.Fatalf("%d was at %d, want %d", hash, was, want[hash])
					}
					want[hash] = at
				}
			},
			"prune": func(t *rapid.T) {
				floor := places.Draw(t, "floor")
				got.rebuild(func(at int64) bool { return at >= floor })
				maps.DeleteFunc(want, func(_ uint64, at int64) bool { return at < floor })
			},
			"": func(t *rapid.T) {
				for hash := uint64(1); hash <= 200; hash++ {
					if got.get(hash) != want[hash] {
						t.Fatalf("%d is at %d, want %d", hash, got.get(hash), want[hash])
					}
				}
			},
		})
	})
}
