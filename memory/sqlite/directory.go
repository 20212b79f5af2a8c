package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"

	"github.com/preface/preface/memory/stores/batch"
)

// A directory says which packs may hold each owner's records. It exists only
// during a batch, which then looks at the head of each pack once, and not once
// for each owner. A pack never gains an owner, so only newer packs can add to it.
type directory struct {
	packs  map[[16]byte][]int64
	newest int64
}

// joinBatch reports whether ctx is in a batch, whose end then wipes the file. The caller holds s.writing.
func (s *Store) joinBatch(ctx context.Context) bool {
	joined := batch.Postpone(ctx, s.path, func() error {
		s.writing.Lock()
		defer s.writing.Unlock()
		s.directory = nil
		if err := s.checkOpen(); err != nil {
			return err
		}
		return s.failed("scrub", s.wipe(ctx))
	})
	if joined && s.directory == nil {
		s.directory = &directory{packs: map[[16]byte][]int64{}}
	}
	return joined
}

// packsOf returns the id and the records of each pack that has some of owner's, oldest first.
func (s *Store) packsOf(q querier, owner [16]byte) (*sql.Rows, error) {
	const holding = `SELECT id, records FROM packs WHERE instr(owners, ?)`
	if s.directory == nil {
		return q.Query(holding+` ORDER BY id`, owner[:])
	}
	if err := s.directory.catchUp(q); err != nil {
		return nil, err
	}
	ids, err := json.Marshal(s.directory.packs[owner])
	if err != nil {
		return nil, err
	}
	return q.Query(holding+` AND id IN (SELECT value FROM json_each(?)) ORDER BY id`, owner[:], string(ids))
}

func (d *directory) catchUp(q querier) error {
	rows, err := q.Query(`SELECT id, owners FROM packs WHERE id > ? ORDER BY id`, d.newest)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var id int64
		var owners sql.RawBytes
		if err := rows.Scan(&id, &owners); err != nil {
			return err
		}
		for b := range slices.Chunk(owners, 16) {
			var owner [16]byte
			copy(owner[:], b)
			d.packs[owner] = append(d.packs[owner], id)
		}
		d.newest = id
	}
	return rows.Err()
}
