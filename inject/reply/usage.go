package reply

import "github.com/tidwall/gjson"

// maxCount is beyond any real count, and small enough that no sum overflows.
const maxCount = 1 << 40

// tokens reads v if it is a possible number of tokens.
func tokens(v gjson.Result) Count {
	if v.Type == gjson.Number && v.Num >= 0 && v.Num <= maxCount {
		return Count{N: int64(v.Num), Reported: true}
	}
	return Count{}
}

// count reads the first of paths that is reported.
func count(object gjson.Result, paths ...string) (c Count) {
	for _, path := range paths {
		c = c.or(tokens(object.Get(path)))
	}
	return c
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
func (b *builder) reportTimings(timings gjson.Result) {
	cached := count(timings, "cache_n")
	b.timings = Usage{
		Input:  count(timings, "prompt_n").plus(cached),
		Cached: cached,
		Output: count(timings, "predicted_n"),
	}.or(b.timings)
	b.report(Usage{})
}
