package sqlite

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/storetest"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv("STORE_TEST_PRINT"); dir != "" {
		printFolder(dir)
		return
	}
	goleak.VerifyTestMain(m)
}

const day = 24 * time.Hour

var put, want = storetest.Put, storetest.Want

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string, o Options) *Store {
	t.Helper()
	s, err := Open(dir, o)
	check(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func reopen(t testing.TB, s *Store) *Store {
	t.Helper()
	check(t, s.Close())
	return open(t, filepath.Dir(s.path), s.opts)
}

// execute runs a statement on the file, as another program would.
func execute(t *testing.T, path, statement string) {
	t.Helper()
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(5000)")
	check(t, err)
	defer db.Close()
	_, err = db.Exec(statement)
	check(t, err)
}

func fileSize(t *testing.T, s *Store) int64 {
	t.Helper()
	info, err := os.Stat(s.path)
	check(t, err)
	return info.Size()
}

type clock struct{ elapsed atomic.Int64 }

func (c *clock) now() time.Time          { return time.Unix(1_800_000_000, c.elapsed.Load()) }
func (c *clock) advance(d time.Duration) { c.elapsed.Add(int64(d)) }

func TestStoreKeepsTheContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) memory.Store { return open(t, t.TempDir(), Options{}) })
}

func TestStoreKeepsTheRulesOfExpiry(t *testing.T) {
	storetest.Expiry(t, open(t, t.TempDir(), Options{Expire: time.Hour}))
}

func TestAFileOfTheFirstSchemaIsUpgraded(t *testing.T) {
	s := open(t, t.TempDir(), Options{})
	storetest.PutOwned(t, s, 1, 0, "kept")
	check(t, s.Close())
	execute(t, s.path, `DROP TABLE scrubs; PRAGMA user_version = 1`)
	s = reopen(t, s)
	want(t, s, 0, "kept")
	check(t, s.Scrub(t.Context(), [16]byte{1}, remove))
	want(t, s, 0, "")
}

func TestEverythingSurvivesARestart(t *testing.T) {
	s := open(t, t.TempDir(), Options{})
	owned := memory.Record{Key: storetest.Key(-1), Owner: [16]byte{1, 2}, Used: time.Unix(time.Now().Unix()-60, 0)}
	check(t, s.Put(t.Context(), owned))
	for round := range 2 {
		for n := range 500 {
			put(t, s, n, fmt.Sprint(n, round, strings.Repeat("x", n*n/10)))
		}
		check(t, s.Sync())
	}
	put(t, s, 500, "still queued")
	check(t, s.PutVersion(t.Context(), "v", []byte("source")))
	check(t, s.PutSnapshot(t.Context(), []byte("snapshot")))

	s = reopen(t, s)
	for n := range 500 {
		want(t, s, n, fmt.Sprint(n, 1, strings.Repeat("x", n*n/10)))
	}
	want(t, s, 500, "still queued")
	if got, err := s.Get(t.Context(), []memory.Key{owned.Key}); len(got) != 1 || got[0].Owner != owned.Owner || !got[0].Used.Equal(owned.Used) {
		t.Errorf("got %v, %v, want %v", got, err, owned)
	}
	if got, err := s.Version(t.Context(), "v"); string(got) != "source" {
		t.Errorf("Version = %q, %v", got, err)
	}
	if got, err := s.Snapshot(t.Context()); string(got) != "snapshot" {
		t.Errorf("Snapshot = %q, %v", got, err)
	}
	var packs int
	check(t, s.reader.QueryRow(`SELECT count(*) FROM packs WHERE instr(owners, ?)`, owned.Owner[:]).Scan(&packs))
	if packs != 1 {
		t.Errorf("%d packs name the owner, want 1", packs)
	}
}

func TestOnlyTheFirstReadOfAStoredKeyReachesTheDisk(t *testing.T) {
	s := open(t, t.TempDir(), Options{})
	put(t, s, 0, "here")
	s = reopen(t, s)
	for n := range 1000 {
		want(t, s, 0, "here")
		want(t, s, n+1, "")
	}
	check(t, s.Sync())
	if got := s.Stats(); got != (Stats{Reads: 1}) {
		t.Errorf("stats are %+v, want one read and nothing else", got)
	}
}

func TestFilesArePrivateUnderAnyPath(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix names and modes")
	}
	dir := filepath.Join(t.TempDir(), "a b?mode=ro#c%41", "数据&'\"\\")
	s := open(t, dir, Options{})
	put(t, s, 0, "here")
	check(t, s.Sync())
	for name, mode := range map[string]os.FileMode{"": 0o700, FileName: 0o600, FileName + "-wal": 0o600, FileName + "-shm": 0o600} {
		info, err := os.Stat(filepath.Join(dir, name))
		check(t, err)
		if info.Mode().Perm() != mode {
			t.Errorf("%q has mode %v, want %v", name, info.Mode().Perm(), mode)
		}
	}
	want(t, reopen(t, s), 0, "here")
}

func TestOpenNamesWhatIsWrong(t *testing.T) {
	for cause, spoil := range map[string]func(dir string){
		"not a directory": func(dir string) { check(t, os.WriteFile(dir, nil, 0o600)) },
		"not a database": func(dir string) {
			check(t, os.Mkdir(dir, 0o700))
			check(t, os.WriteFile(filepath.Join(dir, FileName), []byte(strings.Repeat("notes\n", 200)), 0o600))
		},
		"newer release": func(dir string) {
			check(t, open(t, dir, Options{}).Close())
			execute(t, filepath.Join(dir, FileName), `PRAGMA user_version = 99`)
		},
	} {
		dir := filepath.Join(t.TempDir(), "data")
		spoil(dir)
		if _, err := Open(dir, Options{}); err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), dir) {
			t.Errorf("got %v, want an error naming the folder and %q", err, cause)
		}
	}
}

func TestRecordsExpireUnlessRead(t *testing.T) {
	for _, expire := range []time.Duration{30 * day, time.Hour} {
		var c clock
		s := open(t, t.TempDir(), Options{Expire: expire, Now: c.now})
		put(t, s, 0, "read")
		put(t, s, 1, "unread")
		for range 4 {
			c.advance(expire * 3 / 4)
			want(t, s, 0, "read")
			s = reopen(t, s)
		}
		want(t, s, 1, "")
		c.advance(expire)
		want(t, s, 0, "")
	}
}

func TestReadsAreWrittenDownOnceADay(t *testing.T) {
	var c clock
	s := open(t, t.TempDir(), Options{Now: c.now})
	put(t, s, 0, "here")
	start := c.now()
	for hour := range 72 {
		found, err := s.Get(t.Context(), []memory.Key{storetest.Key(0)})
		check(t, err)
		if used := start.Add(time.Duration(max(hour-1, 0)/24) * day); !found[0].Used.Equal(used) {
			t.Fatalf("at hour %d, Used is %v, want %v", hour, found[0].Used, used)
		}
		check(t, s.Sync())
		c.advance(time.Hour)
	}
	if got := s.Stats().Writes; got != 3 {
		t.Errorf("%d writes in three days, want 3", got)
	}
}

func TestVersionsOutliveRecordsAndThenExpire(t *testing.T) {
	var c clock
	s := open(t, t.TempDir(), Options{Expire: 30 * day, Now: c.now})
	for _, id := range []string{"read", "put", "unused"} {
		check(t, s.PutVersion(t.Context(), id, []byte(id)))
	}
	for range 3 {
		c.advance(32 * day)
		_, err := s.Version(t.Context(), "read")
		check(t, err)
		check(t, s.PutVersion(t.Context(), "put", []byte("put")))
		s = reopen(t, s)
	}
	var left string
	check(t, s.reader.QueryRow(`SELECT group_concat(id ORDER BY id) FROM versions`).Scan(&left))
	if left != "put,read" {
		t.Errorf("versions on disk are %q, want the two in use", left)
	}
}

func TestExpiryGivesSpaceBack(t *testing.T) {
	var c clock
	s := open(t, t.TempDir(), Options{Now: c.now})
	for n := range 600 {
		put(t, s, n, strings.Repeat("x", packBytes))
	}
	s = reopen(t, s)
	before := fileSize(t, s)
	c.advance(30 * day)
	check(t, errors.Join(s.Sync(), s.Sync()))
	if after := fileSize(t, s); before < 600*packBytes || after > minSize {
		t.Errorf("the file went from %d to %d bytes", before, after)
	}
	put(t, s, 0, "new")
	want(t, reopen(t, s), 0, "new")
}

func TestAFullStoreDropsTheLeastRecentlyUsed(t *testing.T) {
	const maxSize, records = 1 << 20, 15_000
	for _, size := range []int{10, 500} { // one meets the limit on records, the other on bytes
		s := open(t, t.TempDir(), Options{MaxSize: maxSize})
		data := strings.Repeat("x", size)
		for n := range records {
			put(t, s, n, data)
			if n%200 == 0 {
				want(t, s, 0, data)
				check(t, s.Sync())
				if got := fileSize(t, s); got > maxSize {
					t.Fatalf("the file has %d bytes, over the limit", got)
				}
			}
		}
		check(t, s.Close())
		indexed := 0
		for _, shard := range s.index.shards {
			indexed += shard.used
		}
		if limit := maxSize / bytesPerRecord * 5 / 4; indexed > limit {
			t.Errorf("the index has %d entries, want at most %d", indexed, limit)
		}
		s = reopen(t, s)
		want(t, s, 0, data)
		want(t, s, 1, "")
		want(t, s, records-1000, data)
		if err := s.Put(t.Context(), memory.Record{Data: make([]byte, maxSize)}); err == nil {
			t.Error("a record as large as the store was accepted")
		}
	}
}

func TestAFailingDiskLosesNothingThatWasAccepted(t *testing.T) {
	reported := make(chan error, 1)
	s := open(t, t.TempDir(), Options{OnError: func(err error) { reported <- err }})
	execute(t, s.path, `CREATE TRIGGER broken BEFORE INSERT ON packs BEGIN SELECT raise(ABORT, 'disk trouble'); END`)
	check(t, s.PutVersion(t.Context(), "v", []byte("source")))
	put(t, s, -1, "first")
	if err := <-reported; !strings.Contains(err.Error(), "disk trouble") {
		t.Errorf("OnError got %v", err)
	}
	big, accepted := make([]byte, 1<<20), 0
	for s.Put(t.Context(), memory.Record{Key: storetest.Key(accepted), Data: big}) == nil {
		if accepted++; accepted*len(big) > maxQueued {
			t.Fatal("the queue grew past its limit")
		}
	}
	want(t, s, -1, "first")
	if got := s.Stats(); got.Writes != 0 || got.Failures < 2 || got.Pending != accepted+1 {
		t.Errorf("stats are %+v with %d accepted", got, accepted+1)
	}

	execute(t, s.path, `DROP TRIGGER broken`)
	s = reopen(t, s)
	want(t, s, -1, "first")
	want(t, s, accepted-1, string(big))
	want(t, s, accepted, "")
	_, err := s.Version(t.Context(), "v")
	check(t, err)
}

func TestADamagedPackIsAnError(t *testing.T) {
	for _, length := range []int{10, dataAt + 1} {
		s := open(t, t.TempDir(), Options{})
		put(t, s, 0, "here")
		s = reopen(t, s)
		execute(t, s.path, fmt.Sprintf(`UPDATE packs SET records = substr(records, 1, %d)`, length))
		if _, err := s.Get(t.Context(), []memory.Key{storetest.Key(0)}); !errors.Is(err, errDamaged) {
			t.Errorf("got %v, want %v", err, errDamaged)
		}
	}
}

func TestAnotherStoresWriteBeatsTheCacheAndARefresh(t *testing.T) {
	var c clock
	dir := t.TempDir()
	a, b := open(t, dir, Options{Now: c.now}), open(t, dir, Options{Now: c.now})
	put(t, a, 0, "old")
	check(t, a.Sync())
	c.advance(2 * day)

	<-a.loaded       // loading needs the lock
	a.writing.Lock() // so that a refreshes the old record, unaware of the new one
	want(t, a, 0, "old")
	put(t, b, 0, "new")
	err := b.Sync()
	a.writing.Unlock()

	check(t, errors.Join(err, a.Sync(), b.Sync()))
	want(t, a, 0, "new")
	want(t, b, 0, "new")
}

// Each process opens the same new folder, writes its records, and stays until
// it has seen the last record of every other.
func TestProcessesShareAFolder(t *testing.T) {
	const processes, each = 4, 1000
	if dir := os.Getenv("STORE_TEST_DIR"); dir != "" {
		me, err := strconv.Atoi(os.Getenv("STORE_TEST_PROCESS"))
		check(t, err)
		s := open(t, dir, Options{OnError: func(err error) { t.Error(err) }})
		for n := me; n < processes*each; n += processes {
			put(t, s, n, strconv.Itoa(n))
			if n%99 == 0 {
				check(t, s.Sync())
			}
		}
		for n := range processes * each {
			for {
				found, err := s.Get(t.Context(), []memory.Key{storetest.Key(n)})
				check(t, err)
				if len(found) > 0 {
					break
				}
				time.Sleep(flushEvery / 10)
			}
			want(t, s, n, strconv.Itoa(n))
		}
		check(t, s.Close())
		return
	}
	dir := filepath.Join(t.TempDir(), "data")
	done := make(chan error)
	for i := range processes {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
		cmd.Env = append(os.Environ(), "STORE_TEST_DIR="+dir, "STORE_TEST_PROCESS="+strconv.Itoa(i))
		go func() {
			out, err := cmd.CombinedOutput()
			if err != nil {
				err = fmt.Errorf("%w: %s", err, out)
			}
			done <- err
		}()
	}
	for range processes {
		if err := <-done; err != nil {
			t.Error(err)
		}
	}
}
