package sqlite

import (
	"context"
	"database/sql"
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/preface/preface/memory"
)

// Owned implements [memory.Store]. It looks at the head of every pack.
func (s *Store) Owned(ctx context.Context, owner [16]byte) (found []memory.Record, err error) {
	err = s.withOwner(ctx, owner, func() error {
		h, err := s.holdings(s.writer, owner)
		for _, e := range h.current {
			found = append(found, e.Record)
		}
		return s.failed("read", err)
	})
	return found, err
}

// Scrub implements [memory.Store]. Other processes drop their copies when they
// next follow the log. In a batch, the file is wiped at the batch's end.
func (s *Store) Scrub(ctx context.Context, owner [16]byte, edit func(memory.Record) []byte) error {
	return s.withOwner(ctx, owner, func() error {
		batched := s.joinBatch(ctx)
		err := transact(context.Background(), s.writer, func(tx *sql.Tx) error { return s.rewrite(tx, owner, edit) })
		if err == nil {
			// What was put meanwhile may have been made from the old records.
			s.mu.Lock()
			s.dropLocked(owner, math.MaxInt64)
			s.mu.Unlock()
			err = s.catchUp()
		}
		if err == nil && !batched {
			err = s.wipe(ctx)
		}
		return s.failed("scrub", err)
	})
}

// withOwner runs f as the only writer, with all of owner's records on disk.
func (s *Store) withOwner(ctx context.Context, owner [16]byte, f func() error) error {
	if err := s.awaitIndex(ctx); err != nil {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.checkOpen(); err != nil || owner == [16]byte{} {
		return err
	}
	if err := s.syncLocked(); err != nil {
		return err
	}
	return f()
}

// holdings are what the log has of one owner.
type holdings struct {
	current []*entry // the live record of each key
	hashes  []byte   // of the keys whose last record is the owner's
	packs   []int64  // those with any record of the owner's, superseded ones included
}

func (s *Store) holdings(q querier, owner [16]byte) (h holdings, err error) {
	rows, err := s.packsOf(q, owner)
	if err != nil {
		return h, err
	}
	defer rows.Close()
	last := map[memory.Key]*entry{}
	for rows.Next() {
		var id int64
		var records sql.RawBytes
		if err := rows.Scan(&id, &records); err != nil {
			return h, err
		}
		owned, _, err := part(records, owner)
		if err != nil {
			return h, err
		}
		h.packs = append(h.packs, id)
		for _, e := range owned {
			e.pack, last[e.Key] = id, e
		}
	}
	now := s.opts.Now().Unix()
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, e := range last {
		if at := s.index.get(e.hash); at == e.pack || at < absent {
			h.hashes = binary.LittleEndian.AppendUint64(h.hashes, e.hash)
			if s.live(e, now) {
				h.current = append(h.current, e)
			}
		}
	}
	return h, rows.Err()
}

// part divides a pack's records into one owner's and the rest.
func part(records []byte, owner [16]byte) (owned, rest []*entry, err error) {
	for len(records) > 0 {
		var first []byte
		if first, records, err = cut(records); err != nil {
			return nil, nil, err
		}
		if e := decode(first); e.Owner == owner {
			owned = append(owned, e)
		} else {
			rest = append(rest, e)
		}
	}
	return owned, rest, nil
}

// rewrite takes owner's records out of their packs, and appends a mark for
// other processes and then the edited records.
func (s *Store) rewrite(tx *sql.Tx, owner [16]byte, edit func(memory.Record) []byte) error {
	if err := s.follow(tx); err != nil {
		return err
	}
	h, err := s.holdings(tx, owner)
	if err != nil {
		return err
	}
	for _, id := range h.packs {
		if err := purge(tx, id, owner); err != nil {
			return err
		}
	}
	edited := slices.DeleteFunc(h.current, func(e *entry) bool {
		e.Data = edit(e.Record)
		return e.Data == nil
	})
	_, err = tx.Exec(`INSERT INTO packs (written, hashes, records) VALUES (?, coalesce(?, x''), x'')`, s.opts.Now().Unix(), h.hashes)
	if err != nil {
		return err
	}
	if _, err = tx.Exec(`INSERT INTO scrubs VALUES (last_insert_rowid(), ?, ?)`, owner[:], time.Now().UnixNano()); err != nil {
		return err
	}
	if _, err := s.writePacks(tx, edited); err != nil {
		return err
	}
	return s.trim(tx)
}

// purge removes owner's records from a pack. Their hashes stay, so that the
// records they superseded do not come back.
func purge(tx *sql.Tx, id int64, owner [16]byte) error {
	var records []byte
	if err := tx.QueryRow(`SELECT records FROM packs WHERE id = ?`, id).Scan(&records); err != nil {
		return err
	}
	_, rest, err := part(records, owner)
	if err != nil {
		return err
	}
	var p pack
	p.fill(rest)
	_, err = tx.Exec(`UPDATE packs SET owners = ?, records = coalesce(?, x'') WHERE id = ?`, p.owners, p.records, id)
	return err
}

// dropLocked lets go of owner's cached records, and of those queued before a time.
func (s *Store) dropLocked(owner [16]byte, before int64) {
	owned := func(_ uint64, e *entry) bool { return e.Owner == owner }
	maps.DeleteFunc(s.cache.young, owned)
	maps.DeleteFunc(s.cache.old, owned)
	for i, e := range s.queue.order {
		if e.Owner != owner || e.put >= before {
			continue
		}
		if e.waiting {
			s.placeLocked(e.hash, absent)
		}
		s.queue.order[i] = &entry{}
		s.queue.size += s.queue.order[i].size() - e.size()
	}
}
