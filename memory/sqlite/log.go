package sqlite

import (
	"context"
	"database/sql"
	"encoding/binary"

	"github.com/preface/preface/memory"
)

// A querier is the writer's connection, in a transaction or not.
type querier interface {
	Query(query string, args ...any) (*sql.Rows, error)
	QueryRow(query string, args ...any) *sql.Row
}

// Sync writes what is pending, learns what other processes have written, and
// removes what has expired. The store does this by itself several times a second.
func (s *Store) Sync() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.syncLocked()
}

func (s *Store) syncLocked() error {
	if err := s.catchUp(); err != nil {
		return s.failed("read", err)
	}
	s.mu.RLock()
	waiting, dirty := len(s.queue.order), s.versions.dirty > 0
	s.mu.RUnlock()
	for ; waiting > 0 || dirty; dirty = false {
		n, err := s.writeBatch()
		if err != nil {
			return s.failed("write to", err)
		}
		waiting -= n
	}
	return s.failed("remove expired records from", s.sweep())
}

// catchUp brings the index up to date with the file.
func (s *Store) catchUp() error {
	before := s.seen
	if err := s.follow(s.writer); err != nil || s.seen == before {
		return err
	}
	return s.survey()
}

// follow indexes the packs that this process has not seen.
func (s *Store) follow(q querier) error {
	rows, err := q.Query(`
		SELECT id, hashes, owner, coalesce(at, 0) FROM packs INDEXED BY pack_heads LEFT JOIN scrubs USING (id)
		WHERE id > ? ORDER BY id`, s.seen)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var hashes, scrubbed sql.RawBytes
		var at int64
		if err := rows.Scan(&s.seen, &hashes, &scrubbed, &at); err != nil {
			return err
		}
		s.mu.Lock()
		if len(scrubbed) == len(memory.Record{}.Owner) {
			s.dropLocked([16]byte(scrubbed), at)
		}
		for ; len(hashes) >= 8; hashes = hashes[8:] {
			hash := binary.LittleEndian.Uint64(hashes)
			if at := s.index.get(hash); at >= absent || s.queue.at(at).refresh {
				s.placeLocked(hash, s.seen)
			}
		}
		s.mu.Unlock()
	}
	return rows.Err()
}

// batchSize bounds a transaction, and with it the write-ahead log and the time
// for which other processes wait.
func (s *Store) batchSize() int { return int(min(4<<20, s.opts.MaxSize/16)) }

// A placed pack is one that a transaction has written.
type placed struct {
	id      int64
	entries []*entry
}

// writeBatch writes the pending versions and the oldest pending records, and
// returns how many places in the queue that cleared.
func (s *Store) writeBatch() (n int, err error) {
	var packs []placed
	var saved []*version
	err = transact(context.Background(), s.writer, func(tx *sql.Tx) error {
		// Under the write lock, nothing can come between their packs and ours.
		if err := s.follow(tx); err != nil {
			return err
		}
		var entries []*entry
		s.mu.RLock()
		entries, n = s.queue.peek(s.batchSize())
		saved = s.versions.unsaved()
		s.mu.RUnlock()
		if err := writeVersions(tx, saved); err != nil {
			return err
		}
		if packs, err = s.writePacks(tx, entries); err != nil {
			return err
		}
		return s.trim(tx)
	})
	if err != nil {
		return 0, err
	}
	for _, p := range packs {
		s.settle(p)
	}
	s.mu.Lock()
	s.queue.pop(n)
	s.versions.markSaved(saved)
	s.mu.Unlock()
	return n, s.survey()
}

func (s *Store) writePacks(tx *sql.Tx, entries []*entry) (packs []placed, err error) {
	size, err := measure(tx)
	if err != nil {
		return nil, err
	}
	insert, err := tx.Prepare(`INSERT INTO packs (id, written, hashes, owners, records) VALUES (?, ?, ?, ?, ?)`)
	if err != nil {
		return nil, err
	}
	defer insert.Close()
	var p pack
	for id, now := size.newest, s.opts.Now().Unix(); len(entries) > 0; {
		n := p.fill(entries)
		id += int64(n)
		if _, err := insert.Exec(id, now, p.hashes, p.owners, p.records); err != nil {
			return nil, err
		}
		packs = append(packs, placed{id, entries[:n]})
		entries = entries[n:]
	}
	return packs, nil
}

// settle moves a committed pack's records from the queue to the cache.
func (s *Store) settle(p placed) {
	s.seen = p.id
	s.writes.Add(int64(len(p.entries)))
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range p.entries {
		if e.waiting {
			e.pack = p.id
			s.placeLocked(e.hash, p.id)
			s.cache.add(e)
		}
	}
}
