package recall_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/recall"
)

// prose returns a writer of made-up words, with the skew of real ones.
func prose() func(words int) string {
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 8, 20_000)
	return func(words int) string {
		var b strings.Builder
		for range words {
			for n := zipf.Uint64() + 400; n > 0; n /= 20 {
				b.WriteString([]string{"b", "d", "k", "m", "p"}[n%5] + []string{"a", "i", "o", "u"}[n/5%4])
			}
			b.WriteByte(' ')
		}
		return b.String()
	}
}

func history(n int) []memory.Episode {
	write := prose()
	episodes := make([]memory.Episode, n)
	for i := range episodes {
		episodes[i] = memory.Episode{ID: fmt.Sprint(i), Text: write(15), Time: now.Add(time.Duration(i-n) * time.Hour),
			Conversation: fmt.Sprint(i / 20), Speaker: []string{"Ada", "Ben"}[i%2]}
	}
	return episodes
}

func BenchmarkSearch(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		x, write := index(history(n)...), prose()
		for _, q := range [][2]string{{"question", "Ada " + write(6)}, {"dated", "Ada in May " + write(6)}, {"megabyte", write(150_000)}} {
			b.Run(fmt.Sprint(n, "/", q[0]), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					x.Search(recall.Query{Text: q[1], K: 3, Now: now})
				}
			})
		}
	}
}

func BenchmarkIndex10000(b *testing.B) {
	episodes, size := history(10_000), 0
	for b.Loop() {
		size = index(episodes...).Size()
	}
	b.ReportMetric(float64(size)/(1<<20), "MiB")
}
