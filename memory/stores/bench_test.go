package stores

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/preface/preface/internal/services"
	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/storetest"
)

// BenchmarkTable prints the table in docs/stores.md. Run it with -benchtime 1x.
func BenchmarkTable(b *testing.B) {
	postgres := services.Postgres(b)
	postgres.NeedVectors(b)
	var names []string
	cells := map[string]*[3]string{}
	for column, o := range []Options{{}, {Postgres: postgres.URL}, {Redis: services.Redis(b).URL}} {
		measure := func(name string, times int, f func(n int) error) {
			took := make([]time.Duration, times)
			for n := range took {
				start := time.Now()
				check(b, f(n))
				took[n] = time.Since(start)
			}
			if cells[name] == nil {
				names, cells[name] = append(names, name), new([3]string)
			}
			slices.Sort(took)
			cells[name][column] = readable(took[times/2])
		}
		o.Dir = b.TempDir()
		s, v := open(b, o)
		if o.Redis == "" {
			measureVault(b, v, measure)
		}
		measureStore(b, s, measure)
		measure("Open and close both", 9, func(int) error {
			s, v, err := Open(b.Context(), o)
			check(b, err)
			return errors.Join(s.Close(), v.Close())
		})
	}
	fmt.Print("\n| Median time to | SQLite | PostgreSQL | Redis |\n|---|--:|--:|--:|\n")
	for _, name := range names {
		fmt.Printf("| %s | %s |\n", name, strings.Join(cells[name][:], " | "))
	}
}

func readable(d time.Duration) string {
	if d < time.Millisecond {
		return fmt.Sprintf("%.3g µs", d.Seconds()*1e6)
	}
	return fmt.Sprintf("%.1f ms", d.Seconds()*1e3)
}

type measurer func(name string, times int, f func(n int) error)

func errorOf[T any](_ T, err error) error { return err }

// measureVault gives 20 users 10,000 episodes each, a thousand at a time in turn.
func measureVault(b *testing.B, v memory.Vault, measure measurer) {
	ctx := b.Context()
	user := func(n int) memory.User { return memory.User{ID: fmt.Sprint(n % 20)} }
	episode := func(n int) memory.Episode {
		return memory.Episode{ID: fmt.Sprint(n), Text: strings.Repeat("some words ", 14), Time: time.Unix(int64(n), 0), Speaker: "user"}
	}
	episodes := make([]memory.Episode, 1000)
	measure("Import 1,000 episodes", 200, func(n int) error {
		for i := range episodes {
			episodes[i] = episode(n/20*1000 + i)
		}
		return v.AddEpisodes(ctx, user(n), 0, episodes)
	})
	for n := range 100 {
		check(b, v.SetProfile(ctx, user(n), 0, fmt.Sprint(n), "a value"))
	}
	measure("Read a profile of 5 facts", 2000, func(n int) error { return errorOf(v.Head(ctx, user(n))) })
	measure("Load a user's 10,000 episodes", 20, func(n int) error { return errorOf(v.Episodes(ctx, user(n), 0)) })
	measure("Add an episode", 200, func(n int) error { return v.AddEpisodes(ctx, user(n), 0, []memory.Episode{episode(-1 - n)}) })

	pending, vectors := make([]memory.Pending, 1000), make([][]float32, 1000)
	for i := range pending {
		pending[i] = memory.Pending{User: user(0), Episode: episode(i)}
		for range 768 {
			vectors[i] = append(vectors[i], rand.Float32())
		}
	}
	check(b, v.SetVectors(ctx, "m", pending, vectors))
	measure("Search 1,000 vectors of 768", 20, func(n int) error { return errorOf(v.Nearest(ctx, user(0), "m", vectors[n], 10)) })
	measure("Delete an episode", 5, func(n int) error { return errorOf(v.DeleteEpisode(ctx, user(n), "0")) })
	measure("Forget a user", 3, func(n int) error { return v.Forget(ctx, user(n)) })
}

func measureStore(b *testing.B, s memory.Store, measure measurer) {
	ctx := b.Context()
	keys := make([]memory.Key, 20_000)
	for n := range keys {
		keys[n] = storetest.Key(n)
	}
	measure("Write a ledger entry", len(keys), func(n int) error {
		return errorOf(s.PutIf(ctx, memory.Record{Key: keys[n], Owner: [16]byte{1, byte(n / 100)}, Data: make([]byte, 500)}, nil))
	})
	measure("Read 10 ledger entries", 2000, func(n int) error { return errorOf(s.Get(ctx, keys[n*10:][:10])) })
	measure("Erase a user's 100 ledger entries", 5, func(n int) error {
		return s.Scrub(ctx, [16]byte{1, byte(n)}, func(memory.Record) []byte { return nil })
	})
}
