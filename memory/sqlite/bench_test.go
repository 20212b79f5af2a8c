//go:build unix

package sqlite

import (
	"encoding/binary"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/preface/preface/memory"
)

const present = 200_000

func quickKey(n int) (key memory.Key) {
	binary.LittleEndian.PutUint64(key[16:], uint64(n)*0x9e3779b97f4a7c15)
	return key
}

// fill puts records of 150 bytes, each with its own owner. It syncs as often
// as the store would at 20,000 a second.
func fill(b *testing.B, s *Store, from, to int) {
	for n := from; n < to; n++ {
		key := quickKey(n)
		check(b, s.Put(b.Context(), memory.Record{Key: key, Owner: [16]byte(key[16:]), Data: make([]byte, 150)}))
		if n%2000 == 0 {
			check(b, s.Sync())
		}
	}
	check(b, s.Sync())
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// reportCPU returns a function that reports the whole process's CPU time since
// this call, for each unit, with count units to an iteration.
func reportCPU(b *testing.B, unit string, count int) func() {
	b.ResetTimer()
	start := cpuTime(b)
	return func() { b.ReportMetric(float64(cpuTime(b)-start)/float64(b.N*count), "cpu-ns/"+unit) }
}

func BenchmarkPut(b *testing.B) {
	for name, maxSize := range map[string]int64{"growing": 1 << 30, "full": 48 << 20} {
		b.Run(name, func(b *testing.B) {
			s := open(b, b.TempDir(), Options{MaxSize: maxSize})
			fill(b, s, 0, present)
			report := reportCPU(b, "put", 1)
			fill(b, s, present, present+b.N)
			report()
		})
	}
}

func BenchmarkGet(b *testing.B) {
	s := open(b, b.TempDir(), Options{})
	fill(b, s, 0, present)
	for _, c := range []struct {
		name  string
		key   func(n int) int
		found int
	}{
		{"absent", func(n int) int { return present + n }, 0},
		{"cached", func(n int) int { return n % 1000 }, 100},
		{"stored", func(n int) int { return n * 7919 % present }, 100},
	} {
		b.Run(c.name, func(b *testing.B) {
			all := make([]memory.Key, present)
			for n := range all {
				all[n] = quickKey(c.key(n))
			}
			defer reportCPU(b, "key", 100)()
			for n := range b.N {
				keys := all[n*100%present:][:100]
				if found, err := s.Get(b.Context(), keys); err != nil || len(found) != c.found {
					b.Fatalf("found %d, %v", len(found), err)
				}
			}
		})
	}
}

func BenchmarkLoadIndex(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	dir := b.TempDir()
	s := open(b, dir, Options{})
	fill(b, s, 0, present)
	check(b, s.Close())
	before := heap()
	var last *Store
	for b.Loop() {
		var err error
		last, err = Open(dir, Options{})
		check(b, err)
		<-last.loaded
		check(b, last.Close())
	}
	b.ReportMetric((heap()-before)/present, "heap-B/record")
	runtime.KeepAlive(last)
}
