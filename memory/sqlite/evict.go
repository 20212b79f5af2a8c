package sqlite

import (
	"context"
	"database/sql"
	"errors"
)

const (
	sweepEvery = 60  // seconds
	sweepPacks = 512 // packs removed in one transaction
)

// An extent is how far the log reaches.
type extent struct {
	oldest, newest int64 // pack ids; oldest is newest+1 if there are no packs
	bytes          int64 // of the whole database
}

// records is how many the log holds, to within a pack: ids count records.
func (e extent) records() int64 { return e.newest - e.oldest + 1 }

func measure(q querier) (e extent, err error) {
	err = q.QueryRow(`
		SELECT coalesce((SELECT min(id) FROM packs), newest + 1), newest, (page_count - freelist_count) * page_size
		FROM pragma_page_count, pragma_freelist_count, pragma_page_size,
			(SELECT coalesce(max(seq), 0) AS newest FROM sqlite_sequence WHERE name = 'packs')`,
	).Scan(&e.oldest, &e.newest, &e.bytes)
	return e, err
}

// room returns the most that the database may hold, leaving space for its
// write-ahead log.
func (s *Store) room() (bytes, records int64) {
	return s.opts.MaxSize - 2*int64(s.batchSize()), s.opts.MaxSize / bytesPerRecord
}

// trim drops the least recently used until the database fits.
func (s *Store) trim(tx *sql.Tx) error {
	maxBytes, maxRecords := s.room()
	for {
		size, err := measure(tx)
		if err != nil {
			return err
		}
		var dropped int64
		switch {
		case size.records() > maxRecords:
			dropped, err = affected(tx.Exec(`DELETE FROM packs WHERE id <= ?`, size.newest-maxRecords))
		case size.bytes <= maxBytes:
			return nil
		case size.records() > 0:
			dropped, err = dropOldest(tx, size.bytes-maxBytes)
		default:
			dropped, err = affected(tx.Exec(`DELETE FROM versions WHERE id = (SELECT id FROM versions ORDER BY used, rowid LIMIT 1)`))
		}
		if err != nil || dropped == 0 {
			return err
		}
	}
}

// dropOldest deletes the oldest packs that together hold the given bytes.
func dropOldest(tx *sql.Tx, bytes int64) (int64, error) {
	rows, err := tx.Query(`SELECT id, length(records) FROM packs ORDER BY id`)
	if err != nil {
		return 0, err
	}
	var last, length int64
	for ; err == nil && bytes > 0 && rows.Next(); bytes -= length {
		err = rows.Scan(&last, &length)
	}
	if err := errors.Join(err, rows.Err(), rows.Close()); err != nil {
		return 0, err
	}
	return affected(tx.Exec(`DELETE FROM packs WHERE id <= ?`, last))
}

func affected(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// sweep removes what has expired, if it is time to. A large backlog goes a
// piece at a time, with a turn for pending records in between.
func (s *Store) sweep() error {
	now := s.opts.Now().Unix()
	if since := now - s.swept; since >= 0 && since < sweepEvery {
		return nil
	}
	var dropped int64
	err := transact(context.Background(), s.writer, func(tx *sql.Tx) (err error) {
		// Only from the old end: a gap would bring superseded records back.
		dropped, err = affected(tx.Exec(`
			WITH oldest AS (SELECT id, written FROM packs INDEXED BY pack_heads ORDER BY id LIMIT ?)
			DELETE FROM packs WHERE id < coalesce(
				(SELECT min(id) FROM oldest WHERE written > ?), (SELECT max(id) + 1 FROM oldest))`,
			sweepPacks, now-s.life.Record))
		if err != nil {
			return err
		}
		if _, err := tx.Exec(`DELETE FROM versions WHERE used <= ?`, now-s.life.Version); err != nil {
			return err
		}
		if _, err := tx.Exec(`DELETE FROM scrubs WHERE id NOT IN (SELECT id FROM packs)`); err != nil {
			return err
		}
		return s.trim(tx)
	})
	if err != nil {
		return err
	}
	if dropped < sweepPacks {
		s.swept = now
		// The file shrinks only at a checkpoint, which an idle store never reaches.
		if _, err := s.writer.Exec(`PRAGMA wal_checkpoint(PASSIVE)`); err != nil {
			return err
		}
	}
	return s.survey()
}

// survey tells the index which packs are gone and which are next.
func (s *Store) survey() error {
	size, err := measure(s.writer)
	if err != nil {
		return err
	}
	maxBytes, maxRecords := s.room()
	s.mu.Lock()
	s.index.floor, s.index.risk = size.oldest, 0
	if size.bytes > maxBytes/4*3 || size.records() > maxRecords/4*3 {
		s.index.risk = size.oldest + size.records()/4
	}
	prune := s.index.floor-s.index.pruned > size.records()/8
	s.mu.Unlock()
	for shard := 0; prune && shard < len(s.index.shards); shard++ {
		s.mu.Lock()
		s.index.prune(shard)
		s.mu.Unlock()
	}
	return nil
}
