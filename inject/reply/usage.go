package reply

import (
	"strconv"

	"github.com/preface/preface/inject/scan"
)

// maxCount is beyond any real count, and small enough that no sum overflows.
const maxCount = 1 << 40

// tokens reads v if it is a possible number of tokens.
func tokens(v scan.Value) Count {
	if n, ok := number(v); ok && n >= 0 && n <= maxCount {
		return Count{N: int64(n), Reported: true}
	}
	return Count{}
}

func number(v scan.Value) (n float64, ok bool) {
	if v.Kind() != scan.Other {
		return 0, false
	}
	n, err := strconv.ParseFloat(string(v.Raw()), 64)
	return n, err == nil
}

func (c Count) or(other Count) Count {
	if c.Reported {
		return c
	}
	return other
}

func (c Count) plus(other Count) Count {
	return Count{N: min(c.N+other.N, maxCount), Reported: c.Reported || other.Reported}
}

func (u Usage) or(other Usage) Usage {
	return Usage{
		Input:      u.Input.or(other.Input),
		Cached:     u.Cached.or(other.Cached),
		CacheWrite: u.CacheWrite.or(other.CacheWrite),
		Output:     u.Output.or(other.Output),
	}
}

// report takes in counts. Streams give running totals, so each replaces the
// last, and one that is left out keeps its earlier value.
func (b *builder) report(u Usage) {
	b.reported = u.or(b.reported)
	b.reply.Usage = b.reported.or(b.timings)
}

// reportTimings takes in llama.cpp's timings, which it sends unasked.
func (b *builder) reportTimings(timings scan.Value) {
	cached := tokens(timings.Get("cache_n"))
	b.timings = Usage{
		Input:  tokens(timings.Get("prompt_n")).plus(cached),
		Cached: cached,
		Output: tokens(timings.Get("predicted_n")),
	}.or(b.timings)
	b.report(Usage{})
}
