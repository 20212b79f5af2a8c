package storetest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/preface/preface/memory"
)

func randomCallsMatchTheVolatileOne(t *testing.T, v memory.Vault) {
	model := memory.NewVolatileVault()
	for step := range uint64(400) {
		if got, want := randomCall(t, v, step), randomCall(t, model, step); got != want {
			t.Fatalf("step %d gave\n%s\nwant\n%s", step, got, want)
		}
	}
}

// randomCall makes the call that seed chooses, and describes its result and the user afterwards.
func randomCall(t *testing.T, v memory.Vault, seed uint64) string {
	ctx, random := t.Context(), rand.New(rand.NewPCG(seed, 1))
	u := list(ada, bob)[random.IntN(2)]
	word := func(n int) string { return fmt.Sprint(random.IntN(n)) }
	moment := func() time.Time { return time.Unix(random.Int64N(3), 0) }
	head, err := v.Head(ctx, u)
	check(t, err)
	epoch := head.Epoch - random.Int64N(2) // current, or else stale or AnyEpoch
	var found bool
	var users []memory.User
	switch n := random.IntN(40); {
	case n < 8:
		err = v.SetProfile(ctx, u, epoch, word(4), word(4))
	case n < 24:
		episodes := make([]memory.Episode, random.IntN(5))
		for i := range episodes {
			episodes[i] = memory.Episode{ID: word(6), Text: word(2), Time: moment()}
		}
		err = v.AddEpisodes(ctx, u, epoch, episodes)
	case n < 32:
		err = v.SetVectors(ctx, word(2), pending(u, memory.Episode{ID: word(6), Text: word(2)}), [][]float32{{1}})
	case n < 35:
		found, err = v.DeleteProfile(ctx, u, word(4))
	case n < 38:
		found, err = v.DeleteEpisode(ctx, u, word(6))
	case n < 39:
		users, err = v.Expire(ctx, moment())
	default:
		err = v.Forget(ctx, u)
	}
	head, headErr := v.Head(ctx, u)
	episodes, episodesErr := v.Episodes(ctx, u, 0)
	matches, matchesErr := v.Nearest(ctx, u, "0", []float32{1}, 9)
	waiting, waitingErr := v.Unembedded(ctx, "0", 99)
	check(t, errors.Join(headErr, episodesErr, matchesErr, waitingErr))
	return fmt.Sprint(err, found, len(users), head, episodes, matches, len(waiting))
}
