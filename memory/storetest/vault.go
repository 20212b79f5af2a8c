package storetest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/preface/preface/memory"
)

// RunVault runs the suite for vaults. Each call of open must return a new,
// empty one that can keep vectors. RunVault closes it.
func RunVault(t *testing.T, open func(*testing.T) memory.Vault) {
	for name, test := range map[string]func(*testing.T, memory.Vault){
		"AnyTextComesBackAsPut":          anyTextComesBackAsPut,
		"UsersAndTenantsAreSeparate":     usersAndTenantsAreSeparate,
		"EpisodesAreKeptByID":            episodesAreKeptByID,
		"EveryDeleteStartsAnEpoch":       everyDeleteStartsAnEpoch,
		"AWriteThatRacesAForgetIsLost":   aWriteThatRacesAForgetIsLost,
		"FollowingSeqMissesNothing":      followingSeqMissesNothing,
		"OldEpisodesExpire":              oldEpisodesExpire,
		"NearestRanksByCosine":           nearestRanksByCosine,
		"VectorsFollowTheirEpisodes":     vectorsFollowTheirEpisodes,
		"BadVectorsAreRefused":           badVectorsAreRefused,
		"RandomCallsMatchTheVolatileOne": randomCallsMatchTheVolatileOne,
		"AClosedVaultRefusesAllCalls":    aClosedVaultRefusesAllCalls,
	} {
		t.Run(name, func(t *testing.T) {
			v := open(t)
			test(t, v)
			check(t, v.Close())
		})
	}
}

var ada, bob = memory.User{ID: "ada"}, memory.User{Tenant: "acme", ID: "bob"}

const anyEpoch = memory.AnyEpoch

// is returns a function that fails the test unless a call gave want.
func is[T any](t *testing.T, want T) func(T, error) {
	return func(got T, err error) {
		t.Helper()
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %.500q, %v\nwant %.500q", fmt.Sprint(got), err, fmt.Sprint(want))
		}
	}
}

func list[T any](items ...T) []T { return items }

func add(t *testing.T, v memory.Vault, u memory.User, episodes ...memory.Episode) {
	t.Helper()
	check(t, v.AddEpisodes(t.Context(), u, anyEpoch, episodes))
}

func said(id string) memory.Episode { return memory.Episode{ID: id, Text: "text of " + id} }

func anyTextComesBackAsPut(t *testing.T, v memory.Vault) {
	var long strings.Builder // random, so that no store can compress it
	for long.Len() < 20_000 {
		long.WriteString(rand.Text())
	}
	texts := []string{"", "\x00", "a", "a\x00b", "a\x00c", "A", "a ", "\xff\xfe", `'"; -- %_ \x41 $1 ?`, "{a,NULL}", "007", "7",
		"\u00e9", "e\u0301", "数据\n😀", long.String() + "1", long.String() + "2"}
	times := []time.Time{{}, time.Unix(0, 0).UTC(), time.Unix(-1, 1).UTC(), time.Date(9999, 12, 31, 23, 59, 59, 999_999_999, time.UTC)}
	slices.Sort(texts)
	ctx := t.Context()
	for _, name := range []string{"a\x00b", "a\x00c", "\xff'", long.String()} {
		u := memory.User{Tenant: name, ID: name}
		var episodes []memory.Episode
		want := memory.Head{Seq: int64(len(texts))}
		for i, s := range texts {
			episodes = append(episodes, memory.Episode{ID: s, Text: s, Conversation: s, Speaker: s, Time: times[i%len(times)]})
			want.Profile = append(want.Profile, memory.Fact{Key: s, Value: s})
			reversed := texts[len(texts)-1-i]
			check(t, v.SetProfile(ctx, u, 0, reversed, reversed))
		}
		add(t, v, u, episodes...)
		add(t, v, u, episodes...)
		is(t, want)(v.Head(ctx, u))
		is(t, episodes)(v.Episodes(ctx, u, 0))
		is(t, true)(v.DeleteProfile(ctx, u, "a\x00b"))
		is(t, true)(v.DeleteEpisode(ctx, u, "a\x00b"))
		is(t, list(u))(v.Expire(ctx, time.Unix(1, 0)))
	}
}

func usersAndTenantsAreSeparate(t *testing.T, v memory.Vault) {
	ctx := t.Context()
	users := []memory.User{{ID: "ab"}, {Tenant: "a", ID: "b"}, {Tenant: "a", ID: "ab"}, {Tenant: "A", ID: "ab"}}
	for i, u := range users {
		e := memory.Episode{ID: "same", Text: fmt.Sprint(i)}
		check(t, v.SetProfile(ctx, u, 0, "same", e.Text))
		add(t, v, u, e)
		check(t, v.SetVectors(ctx, "m", []memory.Pending{{User: u, Episode: e}}, [][]float32{{1}}))
	}
	for i, u := range users {
		is(t, memory.Head{Seq: 1, Profile: memory.Profile{{Key: "same", Value: fmt.Sprint(i)}}})(v.Head(ctx, u))
		is(t, list(memory.Episode{ID: "same", Text: fmt.Sprint(i)}))(v.Episodes(ctx, u, 0))
		is(t, list(memory.Match{ID: "same", Similarity: 1}))(v.Nearest(ctx, u, "m", []float32{1}, 9))
		check(t, v.Forget(ctx, u))
		is(t, memory.Head{Epoch: 1})(v.Head(ctx, u))
		is(t, list[memory.Episode]())(v.Episodes(ctx, u, 0))
	}
	nobody := memory.User{Tenant: "a"}
	for _, err := range list(v.SetProfile(ctx, nobody, 0, "k", "v"), v.AddEpisodes(ctx, nobody, 0, nil), v.Forget(ctx, nobody)) {
		if !errors.Is(err, memory.ErrNoUser) {
			t.Errorf("a write without an id gave %v, want ErrNoUser", err)
		}
	}
}

func episodesAreKeptByID(t *testing.T, v memory.Vault) {
	ctx := t.Context()
	a, b, c := said("a"), said("b"), said("c")
	b.Time = time.Date(2024, 5, 6, 7, 8, 9, 10, time.UTC)
	add(t, v, ada)
	is(t, memory.Head{})(v.Head(ctx, ada))
	add(t, v, ada, c, memory.Episode{ID: "b"}, a, b)
	is(t, list(c, a, b))(v.Episodes(ctx, ada, 0))

	elsewhere := b
	elsewhere.Time = b.Time.In(time.FixedZone("", 3600))
	add(t, v, ada, elsewhere, c)
	is(t, memory.Head{Seq: 3})(v.Head(ctx, ada))

	c.Speaker = "user"
	add(t, v, ada, c)
	is(t, memory.Head{Seq: 4})(v.Head(ctx, ada))
	is(t, list(a, b, c))(v.Episodes(ctx, ada, 0))
	is(t, list(c))(v.Episodes(ctx, ada, 3))
}

func everyDeleteStartsAnEpoch(t *testing.T, v memory.Vault) {
	ctx := t.Context()
	is(t, false)(v.DeleteProfile(ctx, ada, "k"))
	for epoch, remove := range []func(){
		func() { is(t, true)(v.DeleteProfile(ctx, ada, "k")) },
		func() { is(t, true)(v.DeleteEpisode(ctx, ada, "a")) },
		func() { is(t, list(ada))(v.Expire(ctx, time.Now().Add(time.Hour))) },
		func() { check(t, v.Forget(ctx, ada)) },
	} {
		epoch := int64(epoch)
		is(t, false)(v.DeleteProfile(ctx, ada, "absent"))
		is(t, false)(v.DeleteEpisode(ctx, ada, "absent"))
		check(t, v.SetProfile(ctx, ada, epoch, "k", "v"))
		check(t, v.AddEpisodes(ctx, ada, epoch, list(said("a"))))
		remove()
		after, err := v.Head(ctx, ada)
		check(t, err)
		for _, err := range list(v.SetProfile(ctx, ada, epoch, "k", "late"), v.AddEpisodes(ctx, ada, epoch, list(said("late")))) {
			if !errors.Is(err, memory.ErrStale) {
				t.Fatalf("a write from epoch %d gave %v, want ErrStale", epoch, err)
			}
		}
		is(t, after)(v.Head(ctx, ada))
	}
}

func aWriteThatRacesAForgetIsLost(t *testing.T, v memory.Vault) {
	ctx := t.Context()
	for round := range 40 {
		// Each user is forgotten twice: before they exist, and after.
		u, epoch := memory.User{ID: fmt.Sprint(round / 2)}, int64(round%2)
		var errs [3]error
		var wg sync.WaitGroup
		wg.Go(func() { errs[0] = v.SetProfile(ctx, u, epoch, "k", "v") })
		wg.Go(func() { errs[1] = v.Forget(ctx, u) })
		wg.Go(func() { errs[2] = v.AddEpisodes(ctx, u, epoch, list(said("a"))) })
		wg.Wait()
		for _, err := range errs {
			if !errors.Is(err, memory.ErrStale) {
				check(t, err)
			}
		}
		is(t, memory.Head{Epoch: epoch + 1})(v.Head(ctx, u))
		is(t, list[memory.Episode]())(v.Episodes(ctx, u, 0))
	}
}

func followingSeqMissesNothing(t *testing.T, v memory.Vault) {
	const writers, each = 4, 20
	var wg sync.WaitGroup
	defer wg.Wait()
	for w := range writers {
		wg.Go(func() {
			for n := range each {
				if err := v.AddEpisodes(t.Context(), ada, 0, list(said(fmt.Sprint(w, n)), said("shared"))); err != nil {
					t.Error(err)
				}
			}
		})
	}
	var seen []memory.Episode
	for len(seen) < writers*each+1 && !t.Failed() {
		more, err := v.Episodes(t.Context(), ada, int64(len(seen)))
		check(t, err)
		seen = append(seen, more...)
	}
	is(t, seen)(v.Episodes(t.Context(), ada, 0))
}

func oldEpisodesExpire(t *testing.T, v memory.Vault) {
	ctx, limit := t.Context(), time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	var old []memory.Episode
	for n := range 5001 { // more than any vault takes at once
		old = append(old, memory.Episode{ID: fmt.Sprint(n), Time: limit.Add(-time.Second)})
	}
	kept := list(memory.Episode{ID: "at the limit", Time: limit}, said("undated"))
	add(t, v, ada, append(old, kept...)...)
	add(t, v, bob, kept...)
	check(t, v.SetProfile(ctx, bob, 0, "k", "v"))
	is(t, list(ada))(v.Expire(ctx, limit))
	is(t, list[memory.User]())(v.Expire(ctx, limit))
	is(t, kept)(v.Episodes(ctx, ada, 0))

	if users, err := v.Expire(ctx, time.Now().Add(time.Minute)); err != nil || len(users) != 2 {
		t.Fatalf("got %v, %v, want both users", users, err)
	}
	is(t, list[memory.Episode]())(v.Episodes(ctx, bob, 0))
	is(t, memory.Head{Epoch: 1, Seq: 2, Profile: memory.Profile{{Key: "k", Value: "v"}}})(v.Head(ctx, bob))
}

func aClosedVaultRefusesAllCalls(t *testing.T, v memory.Vault) {
	check(t, v.Close())
	ctx := t.Context()
	for name, err := range map[string]error{
		"Head":          errorOf(v.Head(ctx, ada)),
		"SetProfile":    v.SetProfile(ctx, ada, 0, "k", "v"),
		"DeleteProfile": errorOf(v.DeleteProfile(ctx, ada, "k")),
		"AddEpisodes":   v.AddEpisodes(ctx, ada, 0, nil),
		"Episodes":      errorOf(v.Episodes(ctx, ada, 0)),
		"DeleteEpisode": errorOf(v.DeleteEpisode(ctx, ada, "a")),
		"Forget":        v.Forget(ctx, ada),
		"Expire":        errorOf(v.Expire(ctx, time.Now())),
		"Unembedded":    errorOf(v.Unembedded(ctx, "m", 1)),
		"SetVectors":    v.SetVectors(ctx, "m", nil, nil),
		"Nearest":       errorOf(v.Nearest(ctx, ada, "m", []float32{1}, 1)),
	} {
		if !errors.Is(err, memory.ErrClosed) {
			t.Errorf("%s gave %v, want ErrClosed", name, err)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }
