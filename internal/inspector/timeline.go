package inspector

import (
	"slices"

	"github.com/preface/preface/inject"
	"github.com/preface/preface/inject/reply"
)

const (
	tickMillis = 5000
	ticks      = 720 // an hour
	maxCauses  = 16
)

// A timeline adds up every request of the last hour, however many there are.
type timeline [ticks]tally

// A tally is the sum of the requests in a stretch of time.
type tally struct {
	Start    int64 `json:"start"` // Unix milliseconds
	Requests int64 `json:"requests"`
	Bytes    int64 `json:"bytes"`
	Stable   int64 `json:"stable"`
	// Input counts only the replies that said how much of it was Cached.
	Input  int64                   `json:"input"`
	Cached int64                   `json:"cached"`
	Tokens [inject.NumLayers]int64 `json:"tokens"` // by layer
	Breaks [maxCauses]int64        `json:"breaks"` // in the order of inject.Causes
}

// at returns the tally for a moment, emptied if it held another hour's.
func (l *timeline) at(milli int64) *tally {
	tick := max(milli, 0) / tickMillis
	t := &l[tick%ticks]
	if t.Start != tick*tickMillis {
		*t = tally{Start: tick * tickMillis}
	}
	return t
}

func (t *tally) addPrompt(sizes *inject.Sizes, prefix *inject.Prefix) {
	t.Requests++
	t.Bytes += int64(prefix.Bytes)
	t.Stable += int64(prefix.Stable)
	for layer := range t.Tokens {
		t.Tokens[layer] += int64(sizes[layer].Tokens)
	}
	if prefix.Cause != "" {
		if cause := slices.Index(inject.Causes, prefix.Cause); cause >= 0 {
			t.Breaks[cause]++
		}
	}
}

func (t *tally) addUsage(u *reply.Usage) {
	if u.Input.Reported && u.Cached.Reported {
		t.Input += u.Input.N
		t.Cached += u.Cached.N
	}
}

func (t *tally) add(other *tally) {
	t.Requests += other.Requests
	t.Bytes += other.Bytes
	t.Stable += other.Stable
	t.Input += other.Input
	t.Cached += other.Cached
	for layer, n := range other.Tokens {
		t.Tokens[layer] += n
	}
	for cause, n := range other.Breaks {
		t.Breaks[cause] += n
	}
}

// points returns n tallies of step milliseconds each. The last one holds now.
func (l *timeline) points(now, step int64, n int) []tally {
	points := make([]tally, n)
	first := (now/step - int64(n) + 1) * step
	for p := range points {
		points[p].Start = first + int64(p)*step
	}
	for i := range l {
		if t := &l[i]; t.Start >= first && t.Start <= now {
			points[(t.Start-first)/step].add(t)
		}
	}
	return points
}
