// Package sqlite keeps a [memory.Store] in one SQLite file and a [memory.Vault]
// in another. Several processes on one machine may share them.
//
// The vault is plain tables, synced at each write. A delete from either file
// ends by wiping what SQLite left of the rows, in time that grows with the file.
//
// The store's records form a log. They are appended in packs, a moment after Put
// returns, and dropped from the old end; a record that is still being read is
// appended again before it gets there. SQLite never searches by key: an index in
// memory says which pack has each one, so looking for an absent key costs no I/O.
// Every process follows the log, and so learns what the others wrote.
//
// A crash loses at most the last moment's records. Close loses none.
package sqlite

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/internal/life"
)

// Options configure a Store. The zero value is usable.
type Options struct {
	// Expire is how long a record lives without use: 30 days if zero. Use is
	// noted once a day, or 30 times in this period if that is more often.
	Expire time.Duration
	// MaxSize bounds the file in bytes: 1 GiB if zero, and at least 256 KiB.
	// It also bounds the index in memory, by allowing one record for each
	// 256 bytes. No one value may take more than a quarter of it.
	MaxSize int64
	// Now is the clock: time.Now if nil.
	Now func() time.Time
	// OnError, if set, hears of failures in the background, at most once a
	// minute. The store goes on retrying.
	OnError func(error)
}

const (
	minSize        = 256 << 10
	bytesPerRecord = 256

	flushEvery  = 100 * time.Millisecond
	retryEvery  = time.Second
	reportEvery = time.Minute
)

// A Store is a [memory.Store] on disk.
type Store struct {
	opts Options
	life life.Span

	file
	readPack *sql.Stmt

	mu       sync.RWMutex // guards the fields down to closed; never held across I/O
	index    index
	queue    queue
	cache    cache
	versions versions
	closed   bool

	writing   sync.Mutex // guards the fields down to swept; taken before mu
	seen      int64      // the newest pack in the index
	directory *directory // nil outside a batch
	swept     int64      // when expired rows were last removed

	loaded  chan struct{} // closed once the index has caught up with the file
	stop    chan struct{}
	stopped chan struct{}
	close   func() error

	writes, failures, reads atomic.Int64
}

var _ memory.Store = (*Store)(nil)

// Open opens the store in dir, creating both if need be. It returns before the
// index is loaded; a Get that comes sooner waits.
func Open(dir string, o Options) (*Store, error) {
	o.MaxSize = max(cmp.Or(o.MaxSize, 1<<30), minSize)
	if o.Now == nil {
		o.Now = time.Now
	}
	s := &Store{
		opts:    o,
		life:    life.Of(o.Expire),
		loaded:  make(chan struct{}),
		stop:    make(chan struct{}),
		stopped: make(chan struct{}),
	}
	if err := s.connect(dir); err != nil {
		return nil, fmt.Errorf("open the store in %s: %w", dir, err)
	}
	s.close = sync.OnceValue(s.shutDown)
	go s.run()
	return s, nil
}

// Stats are a store's counts since it was opened.
type Stats struct {
	Writes   int64 // records written to disk, refreshes included
	Failures int64 // reads and writes that failed, and values that were refused
	Reads    int64 // packs read from disk
	Pending  int   // records waiting to be written
}

// Stats returns the store's counts.
func (s *Store) Stats() Stats {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return Stats{Writes: s.writes.Load(), Failures: s.failures.Load(), Reads: s.reads.Load(), Pending: s.queue.waiting}
}

// Close implements [memory.Store].
func (s *Store) Close() error { return s.close() }

func (s *Store) shutDown() error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	close(s.stop)
	<-s.stopped
	return errors.Join(s.Sync(), s.disconnect())
}

// run keeps memory and disk in step until the store is closed.
func (s *Store) run() {
	defer close(s.stopped)
	var reported time.Time
	// Loading takes no write lock, so another process cannot hold it up.
	s.writing.Lock()
	err := s.failed("load", s.catchUp())
	s.writing.Unlock()
	close(s.loaded)
	for {
		wait := flushEvery
		if err != nil {
			wait = retryEvery
			if s.opts.OnError != nil && time.Since(reported) >= reportEvery {
				reported = time.Now()
				s.opts.OnError(err)
			}
		}
		select {
		case <-s.stop:
			return
		case <-time.After(wait):
			err = s.Sync()
		}
	}
}

// failed counts err, if there is one, and says what was being done.
func (s *Store) failed(doing string, err error) error {
	if err == nil {
		return nil
	}
	s.failures.Add(1)
	return fmt.Errorf("%s %s: %w", doing, s.path, err)
}

// admit refuses a value that would push most of the rest out.
func (s *Store) admit(value []byte) error {
	if limit := s.opts.MaxSize / 4; int64(len(value)) > limit {
		return s.failed("write to", fmt.Errorf("a value of %d bytes is over %d, a quarter of the size limit", len(value), limit))
	}
	return nil
}

func (s *Store) checkOpen() error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.closed {
		return memory.ErrClosed
	}
	return nil
}
