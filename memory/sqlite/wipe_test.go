package sqlite

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/stores/batch"
	"github.com/preface/preface/memory/storetest"
)

// printFolder is the process that onDisk starts.
func printFolder(dir string) {
	files, err := os.ReadDir(dir)
	for _, f := range files {
		b, readErr := os.ReadFile(filepath.Join(dir, f.Name()))
		os.Stdout.Write(b)
		err = errors.Join(err, readErr)
	}
	if err != nil {
		panic(err)
	}
}

// onDisk returns the bytes of every file in dir. Another process reads them,
// since closing a file here would drop SQLite's locks on it.
func onDisk(t *testing.T, dir string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), "STORE_TEST_PRINT="+dir, "GORACE=atexit_sleep_ms=0")
	out, err := cmd.Output()
	check(t, err)
	return out
}

func wantGone(t *testing.T, dir, kept string, gone ...string) {
	t.Helper()
	files := onDisk(t, dir)
	if !bytes.Contains(files, []byte(kept)) {
		t.Fatalf("the files lack %q", kept)
	}
	for _, s := range gone {
		if n := bytes.Count(files, []byte(s)); n > 0 {
			t.Fatalf("the files hold %q %d times", s, n)
		}
	}
}

func TestEveryDeleteWipesTheVaultsFiles(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	v, other := openVault(t, dir), openVault(t, dir)
	u := memory.User{Tenant: "the-tenant", ID: "the-name"}
	episodes := []memory.Episode{
		{ID: "the-id", Text: strings.Repeat("long-text ", 5000)},
		{ID: "aged", Text: "aged-text", Time: time.Unix(1, 0)},
		{ID: "last", Text: "last-text", Conversation: "the-conversation", Speaker: "the-speaker"},
	}
	vector := []float32{1.25, 2.5, 3.75, 5}
	check(t, errors.Join(
		v.SetProfile(ctx, ada, 0, "k", "bystander"),
		v.SetProfile(ctx, u, 0, "the-key", "first-value"),
		other.SetProfile(ctx, u, 0, "the-key", "second-value"),
		other.AddEpisodes(ctx, u, 0, episodes),
		v.SetVectors(ctx, "m", []memory.Pending{{User: u, Episode: episodes[0]}}, [][]float32{vector}),
	))
	_, err := v.DeleteProfile(ctx, u, "the-key")
	check(t, err)
	wantGone(t, dir, string(encodeVector(vector)), "the-key", "first-value", "second-value")
	_, err = v.DeleteEpisode(ctx, u, "the-id")
	check(t, err)
	wantGone(t, dir, "aged-text", "the-id", "long-text", string(encodeVector(vector)))
	_, err = v.Expire(ctx, time.Unix(2, 0))
	check(t, err)
	wantGone(t, dir, "last-text", "aged-text")
	check(t, v.Forget(ctx, u))
	wantGone(t, dir, "bystander", "the-tenant", "the-name", "last-text", "the-conversation", "the-speaker")
}

// Rows of mixed sizes that come and go make SQLite repack its pages.
func TestForgettingReachesRowsThatHaveMoved(t *testing.T) {
	const users = 8
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	v := openVault(t, dir)
	check(t, v.SetProfile(t.Context(), ada, 0, "k", "bystander"))
	name := func(n int) string { return fmt.Sprintf("<user %d>", n) }
	for range 200 {
		u := memory.User{ID: name(random.IntN(users))}
		episodes := make([]memory.Episode, 15)
		for i := range episodes {
			episodes[i] = memory.Episode{ID: fmt.Sprint(random.IntN(150)), Text: strings.Repeat(u.ID, 1+random.IntN(1+random.IntN(150)))}
		}
		check(t, v.AddEpisodes(t.Context(), u, 0, episodes))
	}
	for n := range users {
		check(t, v.Forget(t.Context(), memory.User{ID: name(n)}))
		wantGone(t, dir, "bystander", name(n))
	}
}

func remove(memory.Record) []byte { return nil }

func TestABatchOfScrubsWipesTheFileAtItsEnd(t *testing.T) {
	dir := t.TempDir()
	s, other := open(t, dir, Options{}), open(t, dir, Options{})
	write := func(s *Store, owner, key byte, text string) {
		check(t, s.Put(t.Context(), memory.Record{Key: memory.Key{16: owner, 17: key}, Owner: [16]byte{owner}, Data: []byte(text)}))
		check(t, s.Sync())
	}
	wiped := func() bool {
		log, err := os.Stat(s.path + "-wal")
		check(t, err)
		return log.Size() == 0
	}
	write(s, 1, 0, "first-owner")
	write(s, 2, 0, "superseded")
	write(s, 3, 0, "bystander")
	check(t, batch.Run(t.Context(), func(ctx context.Context) error {
		check(t, s.Scrub(ctx, [16]byte{1}, remove))
		write(s, 2, 0, "written-meanwhile")
		write(other, 2, 1, "from-another-process")
		check(t, s.Scrub(ctx, [16]byte{2}, remove))
		if wiped() {
			t.Error("the file was wiped for one owner")
		}
		return s.Scrub(ctx, [16]byte{4}, remove)
	}))
	if !wiped() {
		t.Error("the file was not wiped")
	}
	wantGone(t, dir, "bystander", "first-owner", "superseded", "written-meanwhile", "from-another-process")
}

func TestScrubReachesSupersededAndQueuedRecords(t *testing.T) {
	const owners = 6
	dir, random := t.TempDir(), rand.New(rand.NewPCG(3, 4))
	s := open(t, dir, Options{})
	put(t, s, -1, "bystander")
	name := func(n int) string { return fmt.Sprintf("<owner %d>", n%owners) }
	model := map[int]string{}
	for range 2000 {
		n := random.IntN(600)
		model[n] = strings.Repeat(name(n), 1+random.IntN(1+random.IntN(100)))
		storetest.PutOwned(t, s, byte(1+n%owners), n, model[n])
		if random.IntN(5) == 0 {
			check(t, s.Sync())
		}
	}
	for owner := range owners {
		model[owner] = name(owner)
		storetest.PutOwned(t, s, byte(1+owner), owner, model[owner])
		edited := strings.Repeat("edited", owner%2)
		check(t, s.Scrub(t.Context(), [16]byte{byte(1 + owner)}, func(memory.Record) []byte { return append([]byte(nil), edited...) }))
		wantGone(t, dir, "bystander", name(owner))
		wantNoneHeld(t, s, name(owner))
		if owner%3 == 0 {
			s = reopen(t, s)
		}
		for n := range model {
			if n%owners == owner {
				model[n] = edited
			}
			want(t, s, n, model[n])
		}
	}
}

func wantNoneHeld(t *testing.T, s *Store, text string) {
	t.Helper()
	s.mu.RLock()
	defer s.mu.RUnlock()
	held := append([]*entry(nil), s.queue.order...)
	for _, entries := range []map[uint64]*entry{s.cache.young, s.cache.old} {
		for _, e := range entries {
			held = append(held, e)
		}
	}
	for _, e := range held {
		if bytes.Contains(e.Data, []byte(text)) {
			t.Fatalf("memory still holds %q", text)
		}
	}
}

func TestScrubReachesAnotherStoresCacheAndQueue(t *testing.T) {
	var c clock
	dir := t.TempDir()
	a, b := open(t, dir, Options{Now: c.now}), open(t, dir, Options{Now: c.now})
	storetest.PutOwned(t, a, 1, 0, "secret, cached")
	storetest.PutOwned(t, a, 2, 1, "bystander")
	check(t, a.Sync())
	c.advance(2 * day)

	func() {
		<-a.loaded       // loading needs the lock
		a.writing.Lock() // so that a's queue waits, and it is unaware of the scrub
		defer a.writing.Unlock()
		want(t, a, 0, "secret, cached") // which queues a refresh
		storetest.PutOwned(t, a, 1, 2, "secret, queued")
		check(t, b.Scrub(t.Context(), [16]byte{1}, remove))
		storetest.PutOwned(t, a, 1, 3, "afterwards")
	}()

	check(t, errors.Join(a.Sync(), b.Sync()))
	wantGone(t, dir, "bystander", "secret")
	for _, s := range []*Store{a, b} {
		wantNoneHeld(t, s, "secret")
		for n, data := range []string{"", "bystander", "", "afterwards"} {
			want(t, s, n, data)
		}
	}
}

func TestPutIfComparesWithWhatIsOnDisk(t *testing.T) {
	s := open(t, t.TempDir(), Options{})
	put(t, s, 0, "old")
	s = reopen(t, s)
	for _, old := range []string{"", "other", "old"} {
		if put, err := s.PutIf(t.Context(), memory.Record{Key: storetest.Key(0), Data: []byte("new")}, []byte(old)); err != nil || put != (old == "old") {
			t.Errorf("PutIf(%q) = %v, %v", old, put, err)
		}
	}
	want(t, s, 0, "new")
}
