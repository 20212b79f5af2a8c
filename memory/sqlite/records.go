package sqlite

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/preface/preface/memory"
)

var errBacklog = errors.New("too much is waiting to be written")

// Put implements [memory.Store]. The record reaches the disk a moment later.
// While the disk fails, records wait in memory; once they fill their share of
// it, Put returns an error.
func (s *Store) Put(_ context.Context, r memory.Record) error {
	e, err := s.newEntry(r)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.putLocked(e)
}

// PutIf implements [memory.Store]. It is atomic within this process.
func (s *Store) PutIf(ctx context.Context, r memory.Record, old []byte) (bool, error) {
	e, err := s.newEntry(r)
	if err == nil {
		err = s.awaitIndex(ctx)
	}
	var stored *entry // what the pack readFrom has for the key
	for readFrom := absent; err == nil; {
		s.mu.Lock()
		current, pack := s.heldLocked(e.hash)
		if current == nil && pack != absent && pack != readFrom {
			s.mu.Unlock()
			readFrom = pack
			stored, err = s.fromDisk(hit{key: &e.Key, hash: e.hash, pack: pack})
			err = s.failed("read", err)
			continue
		}
		if current == nil && pack != absent {
			current = stored
		}
		var data []byte
		if current != nil && current.Key == e.Key && s.live(current, s.opts.Now().Unix()) {
			data = current.Data
		}
		same := bytes.Equal(data, old)
		if same || s.closed {
			err = s.putLocked(e)
		}
		s.mu.Unlock()
		return same && err == nil, err
	}
	return false, err
}

// Shared implements [memory.Store]. Other processes see a record only after a moment.
func (s *Store) Shared() bool { return false }

func (s *Store) newEntry(r memory.Record) (*entry, error) {
	if err := s.admit(r.Data); err != nil {
		return nil, err
	}
	if r.Used.IsZero() {
		r.Used = s.opts.Now()
	}
	r.Used = time.Unix(r.Used.Unix(), 0)
	e := &entry{Record: r, hash: hashOf(&r.Key)}
	if r.Owner != [16]byte{} {
		e.put = time.Now().UnixNano()
	}
	return e, nil
}

func (s *Store) live(e *entry, now int64) bool { return now-e.Used.Unix() < s.life.Record }

// heldLocked says where the record for hash is, and returns it if it is in memory.
func (s *Store) heldLocked(hash uint64) (e *entry, pack int64) {
	switch pack = s.index.get(hash); {
	case pack == absent:
		return nil, pack
	case pack < absent:
		return s.queue.at(pack), pack
	default:
		return s.cache.get(hash, pack), pack
	}
}

func (s *Store) putLocked(e *entry) error {
	if s.closed {
		return memory.ErrClosed
	}
	if !s.enqueueLocked(e) {
		return s.failed("write to", errBacklog)
	}
	return nil
}

func (s *Store) enqueueLocked(e *entry) bool {
	at := s.queue.push(e)
	if at != absent {
		s.placeLocked(e.hash, at)
	}
	return at != absent
}

// A hit is a key that the index knows.
type hit struct {
	key  *memory.Key
	hash uint64
	pack int64
}

// Get implements [memory.Store].
func (s *Store) Get(ctx context.Context, keys []memory.Key) ([]memory.Record, error) {
	if err := s.awaitIndex(ctx); err != nil {
		return nil, err
	}
	hits, err := s.lookUp(keys, make([]hit, 0, 8))
	if len(hits) == 0 {
		return nil, err
	}
	now := s.opts.Now().Unix()
	found, onDisk := s.fromMemory(hits, now)
	for _, h := range onDisk {
		e, err := s.fromDisk(h)
		if err != nil {
			return nil, s.failed("read", err)
		}
		if e != nil {
			s.mu.Lock()
			if s.index.get(e.hash) == e.pack { // else replaced or scrubbed meanwhile
				s.cache.add(e)
			}
			found = s.useLocked(found, e, now)
			s.mu.Unlock()
		}
	}
	return found, nil
}

func (s *Store) awaitIndex(ctx context.Context) error {
	select {
	case <-s.loaded:
		return nil
	default:
	}
	select {
	case <-s.loaded:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// lookUp appends the keys that the index knows to hits. Most are not, and
// those are all dealt with under the shared lock.
func (s *Store) lookUp(keys []memory.Key, hits []hit) ([]hit, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.closed {
		return nil, memory.ErrClosed
	}
	for i := range keys {
		if hash := hashOf(&keys[i]); s.index.get(hash) != absent {
			hits = append(hits, hit{key: &keys[i], hash: hash})
		}
	}
	return hits, nil
}

// fromMemory returns the live records that are queued or cached, and the hits
// that are only on disk.
func (s *Store) fromMemory(hits []hit, now int64) (found []memory.Record, onDisk []hit) {
	found = make([]memory.Record, 0, len(hits))
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range hits {
		var e *entry
		if e, h.pack = s.heldLocked(h.hash); h.pack == absent {
			continue
		}
		if e == nil {
			onDisk = append(onDisk, h)
		} else if e.Key == *h.key {
			found = s.useLocked(found, e, now)
		}
	}
	return found, onDisk
}

// fromDisk returns nil if the record has been dropped since it was indexed.
func (s *Store) fromDisk(h hit) (*entry, error) {
	s.reads.Add(1)
	var records []byte
	if err := s.readPack.QueryRow(h.pack).Scan(&records); errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	e, err := unpack(records, *h.key)
	if e != nil {
		e.pack = h.pack
	}
	return e, err
}

// useLocked appends e to found if it is live. It queues a fresh copy if the
// last use on disk is old, or the record is near the end that gets dropped.
func (s *Store) useLocked(found []memory.Record, e *entry, now int64) []memory.Record {
	if !s.live(e, now) {
		return found
	}
	if now-e.Used.Unix() >= s.life.Refresh || e.pack != absent && e.pack < s.index.risk {
		fresh := &entry{Record: e.Record, hash: e.hash, put: e.put, refresh: e.refresh || e.pack != absent}
		fresh.Used = time.Unix(now, 0)
		// A full queue puts this off until the next read.
		if e.pack == absent || s.index.get(e.hash) == e.pack {
			s.enqueueLocked(fresh)
		}
	}
	return append(found, e.Record)
}
