package sqlite

import (
	"context"
	"database/sql"
	"errors"
)

// Snapshot implements [memory.Store]. Of processes that share the store, only
// one gets the snapshot.
func (s *Store) Snapshot(ctx context.Context) (data []byte, err error) {
	if err := s.checkOpen(); err != nil {
		return nil, err
	}
	// Not on the writer's connection, which is busy while the index loads.
	err = transact(ctx, s.reader, func(tx *sql.Tx) error {
		return tx.QueryRowContext(ctx, `DELETE FROM snapshot RETURNING data`).Scan(&data)
	})
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return data, s.failed("read", err)
}

// PutSnapshot implements [memory.Store]. It returns once data is on disk.
func (s *Store) PutSnapshot(ctx context.Context, data []byte) error {
	if err := s.checkOpen(); err != nil {
		return err
	}
	if err := s.admit(data); err != nil {
		return err
	}
	return s.failed("write to", transact(ctx, s.writer, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `REPLACE INTO snapshot (id, data) VALUES (1, ?)`, data); err != nil {
			return err
		}
		return s.trim(tx)
	}))
}
