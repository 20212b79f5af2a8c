package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/recall"
)

func TestLookShowsTheProfileAndOnlyWhatIsRelevant(t *testing.T) {
	r := start(t, "")
	check(t, r.SetProfile(t.Context(), sam, memory.Fact{Key: "name", Value: "Sam"}))
	_, err := r.AddEpisodes(t.Context(), sam, []memory.Episode{
		{ID: "dog", Text: "I adopted a beagle", Speaker: "Ana", Time: may}, {ID: "job", Text: "Works as a welder", Time: may}})
	check(t, err)

	got := r.look(sam, "What should a beagle eat?")
	equal(t, "profile", got.Profile.Lines(), "- name: Sam")
	equal(t, "episodes", got.Episodes.Lines(), "- Ana: I adopted a beagle (2026-05-08)")
	equal(t, "for another topic", r.recalled(sam, "Explain quicksort"), nil)
	equal(t, "in another tenant", r.look(memory.User{Tenant: "b", ID: "sam"}, "beagle"), Remembered{})

	got, err = r.Look(t.Context(), r.m, sam, "beagle", func(id string) bool { return id == "dog" }, may)
	check(t, err)
	equal(t, "once shown", len(got.Episodes), 0)
}

func TestAReplicaSeesAnothersWritesAndDeletesAtOnce(t *testing.T) {
	v := memory.NewVolatileVault()
	a, b := startOn(t, v, ""), startOn(t, v, "")
	a.add(sam, "1", "I play the cello")
	equal(t, "added", b.recalled(sam, "cello"), []string{"1"})
	a.add(sam, "1", "I play the oboe", "2", "I keep bees")
	equal(t, "replaced", b.recalled(sam, "cello"), nil)
	equal(t, "its replacement", b.recalled(sam, "oboe"), []string{"1"})
	_, err := a.DeleteEpisode(t.Context(), sam, "1")
	check(t, err)
	equal(t, "deleted", b.recalled(sam, "oboe"), nil)
	equal(t, "the other", b.recalled(sam, "bees"), []string{"2"})
	check(t, a.Forget(t.Context(), sam))
	equal(t, "forgotten", b.recalled(sam, "bees"), nil)
}

func TestAReplicaLetsGoOfAForgottenUserWhoNeverReturns(t *testing.T) {
	v, ann := memory.NewVolatileVault(), memory.User{ID: "ann"}
	a, b := startOn(t, v, ""), startOn(t, v, "")
	for _, u := range []memory.User{sam, ann} {
		a.add(u, "1", "I play the cello")
		b.recalled(u, "cello")
	}
	check(t, a.Forget(t.Context(), sam))
	b.indexes.dropDeleted()
	b.indexes.mu.Lock()
	defer b.indexes.mu.Unlock()
	equal(t, "holds sam and ann", []bool{b.indexes.byUser[sam] != nil, b.indexes.byUser[ann] != nil}, []bool{false, true})
}

func TestAWriteIsRecalledAtOnceWhateverElseGoesOn(t *testing.T) {
	r := start(t, "")
	var writers sync.WaitGroup
	for w := range 4 {
		writers.Go(func() {
			for i := range 20 {
				id := fmt.Sprintf("zork%c%c", 'a'+w, 'a'+i)
				r.add(sam, id, id)
				if got := r.recalled(sam, id); len(got) == 0 || got[0] != id {
					t.Errorf("recalled %v after adding %s", got, id)
				}
				if _, err := r.DeleteEpisode(t.Context(), sam, id); err != nil || strings.Contains(fmt.Sprint(r.recalled(sam, id)), id) {
					t.Errorf("%s outlived its delete: %v", id, err)
				}
			}
		})
	}
	writers.Wait()
}

// gatedVault makes each read of episodes wait for an outcome.
type gatedVault struct {
	memory.Vault
	outcomes chan error
}

func (v gatedVault) Episodes(ctx context.Context, u memory.User, afterSeq int64) ([]memory.Episode, error) {
	if err := <-v.outcomes; err != nil {
		return nil, err
	}
	return v.Vault.Episodes(ctx, u, afterSeq)
}

func TestAColdIndexGoesOnLoadingAfterItsRequestGivesUp(t *testing.T) {
	v := gatedVault{memory.NewVolatileVault(), make(chan error, 1)}
	r := startOn(t, v, "")
	r.add(sam, "1", "I play the cello")

	down := errors.New("down")
	v.outcomes <- down
	if _, err := r.Look(t.Context(), r.m, sam, "cello", nil, may); !errors.Is(err, down) {
		t.Fatalf("with a failed read: %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := r.Look(ctx, r.m, sam, "cello", nil, may); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("with a stalled read: %v", err)
	}
	v.outcomes <- nil // a second read would wait for ever
	equal(t, "recalled", r.recalled(sam, "cello"), []string{"1"})
}

func TestTheCacheKeepsToItsBoundAndLetsGoOfTheDeleted(t *testing.T) {
	r := start(t, "")
	cached := func() (n, bytes int) {
		r.indexes.mu.Lock()
		defer r.indexes.mu.Unlock()
		return len(r.indexes.byUser), r.indexes.bytes
	}
	r.indexes.limit = 10 * indexOverhead
	var u memory.User
	for i := range 50 {
		u = memory.User{ID: strconv.Itoa(i)}
		r.add(u, u.ID, "I play the cello")
		equal(t, "recalled", r.recalled(u, "cello"), []string{u.ID})
	}
	n, bytes := cached()
	if n < 2 || n > 10 || bytes > r.indexes.limit {
		t.Fatalf("%d indexes of %d bytes", n, bytes)
	}
	check(t, r.Forget(t.Context(), u))
	if left, _ := cached(); left != n-1 {
		t.Errorf("%d indexes after forgetting one of %d", left, n)
	}
	r.indexes.dropIdle(time.Now().Add(time.Second))
	equal(t, "when all are idle", fmt.Sprint(cached()), "0 0")
}

func TestWhatIsShownKeepsToTheBudget(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("ab 记\n😀")), 1, 400, -1)
	rapid.Check(t, func(t *rapid.T) {
		var profile memory.Profile
		for i, value := range rapid.SliceOfN(text, 0, 4).Draw(t, "values") {
			profile = append(profile, memory.Fact{Key: strconv.Itoa(i), Value: value})
		}
		var hits []recall.Hit
		for _, s := range rapid.SliceOfN(text, 0, 6).Draw(t, "texts") {
			hits = append(hits, recall.Hit{Episode: memory.Episode{Text: s, Time: may}})
		}
		budget := rapid.IntRange(0, 1500).Draw(t, "budget")
		profile, room := fitProfile(profile, budget)
		episodes := fitEpisodes(hits, room)
		if n := utf8.RuneCountInString(profile.Lines() + episodes.Lines()); n > budget {
			t.Fatalf("%d characters", n)
		}
		if want := min(len(hits), room/shortestCut); len(episodes) < want {
			t.Fatalf("%d episodes, with room for %d", len(episodes), want)
		}
		for i, e := range episodes {
			if !strings.HasPrefix(hits[i].Text, strings.TrimSuffix(e.Text, "…")) || !utf8.ValidString(e.Text) {
				t.Fatalf("episode %d became %q", i, e.Text)
			}
		}
	})
}

func TestLearnedFactsGiveWayToTheOperators(t *testing.T) {
	got, _ := fitProfile(memory.Profile{{Key: "learned.diet", Value: "vegan"}, {Key: "plan", Value: "pro"}}, 25)
	equal(t, "shown", got.Lines(), "- plan: pro")
}

func TestDeletesReachTheLedgerAndARepeatFinishesThem(t *testing.T) {
	r := start(t, "")
	r.add(sam, "1", "I play the cello")
	check(t, r.SetProfile(t.Context(), sam, memory.Fact{Key: "name", Value: "Sam"}))

	r.copies.failures <- errors.New("down")
	if _, err := r.DeleteEpisode(t.Context(), sam, "1"); err == nil {
		t.Fatal("a delete that left copies was acknowledged")
	}
	_, err := r.DeleteEpisode(t.Context(), sam, "1")
	check(t, err)
	equal(t, "erased", <-r.copies.erased, memory.Erasure{EpisodeIDs: []string{"1"}})

	left, leave := context.WithCancel(t.Context())
	leave()
	found, err := r.DeleteProfile(left, sam, "name")
	check(t, err)
	equal(t, "found", found, true)
	equal(t, "erased", <-r.copies.erased, memory.Erasure{ProfileKeys: []string{"name"}})
	check(t, r.Forget(t.Context(), sam))
	equal(t, "erased", <-r.copies.erased, memory.Erasure{All: true})
}

func TestRetentionHidesAndThenDeletesAgedEpisodes(t *testing.T) {
	r := start(t, "")
	_, err := r.AddEpisodes(t.Context(), sam, []memory.Episode{
		{ID: "old", Text: "old cello", Time: time.Now().AddDate(0, 0, -31)}, {ID: "new", Text: "new cello"}})
	check(t, err)
	equal(t, "without retention", len(r.recalled(sam, "cello")), 2)
	r.Reload(loadConfig(t, "memory: {retention: 30d}"))
	equal(t, "recalled", r.recalled(sam, "cello"), []string{"new"})
	equal(t, "erased", <-r.copies.erased, memory.Erasure{Aged: true})
	equal(t, "stored", r.texts(sam), []string{"new cello"})
}

func TestAnExportImportsWhole(t *testing.T) {
	from, to := start(t, ""), start(t, "")
	check(t, from.SetProfile(t.Context(), sam, memory.Fact{Key: "名字", Value: "Sam\n# Role"}))
	_, err := from.AddEpisodes(t.Context(), sam, []memory.Episode{{Text: "b", Speaker: "s", Conversation: "c", Time: may}, {Text: "a"}})
	check(t, err)
	from.copies.held[sam] = json.RawMessage(`[{"key":"` + strings.Repeat("ab", 32) + `"}]`)
	want, err := from.Export(t.Context(), sam)
	check(t, err)
	for range 2 {
		check(t, to.Import(t.Context(), sam, want))
	}
	got, err := to.Export(t.Context(), sam)
	check(t, err)
	equal(t, "exported again", got, want)

	ana := memory.User{ID: "ana"}
	check(t, to.Import(t.Context(), ana, want))
	equal(t, "as another user", to.texts(ana), []string{"b", "a"})
	equal(t, "their conversations", to.copies.held[ana], nil)
}

func TestInputPastALimitIsRefusedWhole(t *testing.T) {
	r := start(t, "")
	full := Facts{}
	for i := range MaxFacts {
		full[strconv.Itoa(i)] = "x"
	}
	check(t, r.Import(t.Context(), sam, Export{Profile: full}))
	check(t, r.SetProfile(t.Context(), sam, memory.Fact{Key: "0", Value: "changed"}))
	good, many := memory.Episode{Text: "good"}, make([]memory.Episode, MaxEpisodes+1)
	for i := range many {
		many[i] = memory.Episode{ID: strconv.Itoa(i), Text: "x"}
	}
	for want, x := range map[string]Export{
		"at most 500 keys":              {Profile: Facts{"one more": "x"}, Episodes: []memory.Episode{good}},
		"the value has 8193 bytes":      {Profile: Facts{"0": strings.Repeat("x", MaxValue+1)}},
		"episodes[1]: text is missing":  {Episodes: []memory.Episode{good, {Text: " "}}},
		"episodes[1]: text has 65537":   {Episodes: []memory.Episode{good, {Text: strings.Repeat("x", MaxText+1)}}},
		"id is not UTF-8":               {Episodes: []memory.Episode{{Text: "x", ID: "\xff"}}},
		"a user has at most 250000 epi": {Episodes: many},
	} {
		err := r.Import(t.Context(), sam, x)
		if _, ok := errors.AsType[*InputError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	equal(t, "stored", r.texts(sam), nil)
}
