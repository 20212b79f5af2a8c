package storetest

import (
	"math"
	"testing"

	"github.com/preface/preface/memory"
)

func pending(u memory.User, episodes ...memory.Episode) (p []memory.Pending) {
	for _, e := range episodes {
		p = append(p, memory.Pending{User: u, Episode: e})
	}
	return p
}

// rounded hides the last digits, in which single precision differs.
func rounded(matches []memory.Match, err error) ([]memory.Match, error) {
	for i := range matches {
		matches[i].Similarity = math.Round(matches[i].Similarity*1e4) / 1e4
	}
	return matches, err
}

func nearestRanksByCosine(t *testing.T, v memory.Vault) {
	ctx := t.Context()
	episodes := list(said("opposite"), said("near"), said("zero"), said("longer"), said("older"), said("newer"))
	add(t, v, ada, append(episodes, said("no vector"))...)
	check(t, v.SetVectors(ctx, "m", pending(ada, episodes...), [][]float32{{-1, 0}, {30, 40}, {0, 0}, {1, 0, 0}, {1e-7, 0}, {1e-7, 0}}))
	want := []memory.Match{{ID: "newer", Similarity: 1}, {ID: "older", Similarity: 1}, {ID: "near", Similarity: 0.6}, {ID: "opposite", Similarity: -1}}
	is(t, want)(rounded(v.Nearest(ctx, ada, "m", []float32{2, 0}, 10)))
	is(t, want[:3])(rounded(v.Nearest(ctx, ada, "m", []float32{2, 0}, 3)))
	for _, none := range list(
		func() ([]memory.Match, error) { return v.Nearest(ctx, ada, "m", []float32{2, 0}, -1) },
		func() ([]memory.Match, error) { return v.Nearest(ctx, ada, "m", []float32{0, 0}, 10) },
		func() ([]memory.Match, error) { return v.Nearest(ctx, ada, "other", []float32{2, 0}, 10) },
		func() ([]memory.Match, error) { return v.Nearest(ctx, bob, "m", []float32{2, 0}, 10) },
	) {
		if found, err := none(); err != nil || len(found) > 0 {
			t.Errorf("got %v, %v, want nothing", found, err)
		}
	}
}

func vectorsFollowTheirEpisodes(t *testing.T, v memory.Vault) {
	ctx, one := t.Context(), []float32{1}
	count := func(model string, limit int) (int, error) {
		p, err := v.Unembedded(ctx, model, limit)
		return len(p), err
	}
	add(t, v, bob, said("kept"), said("deleted"), said("replaced"))
	is(t, 2)(count("m", 2))
	is(t, 0)(count("m", -1))
	all, err := v.Unembedded(ctx, "m", 10)
	check(t, err)

	// Both change while their vectors are being made.
	replaced := memory.Episode{ID: "replaced", Text: "other words"}
	is(t, true)(v.DeleteEpisode(ctx, bob, "deleted"))
	add(t, v, bob, replaced)
	check(t, v.SetVectors(ctx, "m", all, list(one, one, one)))
	add(t, v, bob, said("kept"))
	is(t, list(memory.Match{ID: "kept", Similarity: 1}))(v.Nearest(ctx, bob, "m", one, 10))
	is(t, pending(bob, replaced))(v.Unembedded(ctx, "m", 10))

	// Models are tried in both orders, whichever way their names sort.
	for _, model := range list("n", "m") {
		is(t, 2)(count(model, 10))
		check(t, v.SetVectors(ctx, model, pending(bob, said("kept"), replaced), list(one, one)))
		is(t, 0)(count(model, 10))
	}
	add(t, v, bob, said("replaced"))
	is(t, pending(bob, said("replaced")))(v.Unembedded(ctx, "m", 10))
	is(t, list(memory.Match{ID: "kept", Similarity: 1}))(v.Nearest(ctx, bob, "m", one, 10))

	check(t, v.Forget(ctx, bob))
	add(t, v, bob, said("kept"))
	is(t, list[memory.Match]())(v.Nearest(ctx, bob, "m", one, 10))
}

func badVectorsAreRefused(t *testing.T, v memory.Vault) {
	ctx := t.Context()
	add(t, v, ada, said("a"))
	p := pending(ada, said("a"))
	if v.SetVectors(ctx, "m", p, nil) == nil {
		t.Error("too few vectors were accepted")
	}
	for _, bad := range [][]float32{{}, {float32(math.NaN())}, {float32(math.Inf(-1))}, make([]float32, memory.MaxDimensions+1)} {
		if v.SetVectors(ctx, "m", p, list(bad)) == nil || errorOf(v.Nearest(ctx, ada, "m", bad, 1)) == nil {
			t.Errorf("a bad vector of %d dimensions was accepted", len(bad))
		}
	}
	is(t, p)(v.Unembedded(ctx, "m", 10))
	longest := append(make([]float32, memory.MaxDimensions-1), 1)
	check(t, v.SetVectors(ctx, "m", p, list(longest)))
	is(t, list(memory.Match{ID: "a", Similarity: 1}))(v.Nearest(ctx, ada, "m", longest, 1))
}
