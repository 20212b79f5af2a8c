package recall

import (
	"cmp"
	"slices"
	"time"

	"github.com/preface/preface/memory"
)

// A Query asks for the episodes that bear on a message.
type Query struct {
	Text string
	K    int       // the most hits wanted
	Now  time.Time // what "yesterday" counts from; if zero, it is only a word
	// Skip, if set, leaves episodes out. They still set the standard, so that
	// leaving out the best does not let the irrelevant in.
	Skip func(id string) bool
	// Near holds the episodes nearest to Text by an embedding model, best first.
	// Give many more than K, with no cut-off: the rest show what "unrelated"
	// measures on that model.
	Near []memory.Match
}

// A Hit is a relevant episode. Scores compare only within one Search.
type Hit struct {
	memory.Episode
	Score float64
}

type scored struct {
	turn  int32
	score float32
}

// better puts the higher score first, and of two equals the later episode.
func better(a, b scored) int {
	if a.score != b.score {
		return cmp.Compare(b.score, a.score)
	}
	return cmp.Compare(b.turn, a.turn)
}

// Search returns the relevant episodes, best first, and nothing if there are none.
func (x *Index) Search(q Query) []Hit {
	if q.K <= 0 || len(x.turns) == 0 {
		return nil
	}
	m := x.read(q.Text, q.Now)
	k := min(q.K, len(x.turns))
	wanted := func(at int32) bool { return q.Skip == nil || !q.Skip(x.turns[at].ID) }
	if m.words == 0 {
		if len(q.Text) <= maxQuery && review.MatchString(q.Text) {
			return x.last(k, wanted)
		}
		return nil
	}
	t := newTally(x)
	defer t.release()
	best := top(t.rank(&m), k+len(q.Near), wanted)
	if len(q.Near) > 0 {
		best = top(x.fuse(best, q.Near), k, wanted)
	}
	var hits []Hit
	for _, s := range best {
		hits = append(hits, Hit{x.turns[s.turn].Episode, float64(s.score)})
	}
	return hits
}

// last returns the k wanted episodes that were added last, the last first.
func (x *Index) last(k int, wanted func(int32) bool) (hits []Hit) {
	for at := int32(len(x.turns)) - 1; at >= 0 && len(hits) < k; at-- {
		if wanted(at) {
			hits = append(hits, Hit{x.turns[at].Episode, 1 / float64(len(hits)+1)})
		}
	}
	return hits
}

// top returns the best k that are wanted, in order. It reuses all.
func top(all []scored, k int, wanted func(int32) bool) []scored {
	kept := all[:0]
	var bar *scored
	for _, s := range all {
		if bar != nil && better(s, *bar) > 0 || !wanted(s.turn) {
			continue
		}
		if kept = append(kept, s); len(kept) == 2*k {
			slices.SortFunc(kept, better)
			kept, bar = kept[:k], &kept[k-1]
		}
	}
	slices.SortFunc(kept, better)
	return kept[:min(k, len(kept))]
}

// fuse merges two rankings by reciprocal rank. Something is always nearest, so
// a vector alone brings an episode in only if it stands clear of the background.
func (x *Index) fuse(byWords []scored, near []memory.Match) []scored {
	fused := make([]scored, len(byWords), len(byWords)+len(near))
	place := make(map[int32]int, cap(fused))
	for i, s := range byWords {
		fused[i], place[s.turn] = scored{s.turn, 1 / float32(fusionRank+i)}, i
	}
	floor := background(near)
	floor += nearLift * (1 - floor)
	for rank, match := range near {
		at, ok := x.byID[match.ID]
		if !ok {
			continue
		}
		share, standsOut := 1/float32(fusionRank+rank), match.Similarity >= floor
		if !standsOut {
			share /= 2
		}
		if i, ok := place[at]; ok {
			fused[i].score += share
		} else if standsOut {
			place[at] = len(fused)
			fused = append(fused, scored{at, share})
		}
	}
	return fused
}

// background estimates the similarity of unrelated texts, which is near 0.1 on
// some models and 0.8 on others, as that of the median match. Among a few,
// half may well be related, so there it is that of the last.
func background(near []memory.Match) float64 {
	const few, lowest, unknown, highest = 7, 0.1, 0.5, 0.95
	if len(near) == 1 {
		return unknown
	}
	return min(max(near[min(len(near)-1, max(len(near)/2, few))].Similarity, lowest), highest)
}
