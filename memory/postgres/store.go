package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/internal/life"
	"github.com/preface/preface/memory/internal/remote"
)

const (
	sweepEvery = time.Minute
	sweepBatch = 5000
)

// A Store is a [memory.Store] in PostgreSQL. It caches no records.
type Store struct {
	db
	life     life.Span
	versions remote.Versions
	stop     context.CancelFunc
	stopped  chan struct{}
}

var _ memory.Store = (*Store)(nil)

// Open returns the store at url. A server that is down is no error: calls fail
// until it is up. One that refuses the credentials, or has a newer schema, is.
func Open(ctx context.Context, url string, o Options) (*Store, error) {
	d, err := connect(ctx, url, o)
	if err != nil {
		return nil, err
	}
	s := &Store{db: d, life: life.Of(o.Expire), stopped: make(chan struct{})}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(s.stopped)
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(sweepEvery):
			}
			// The link reports outages itself.
			if err := s.sweep(ctx); err != nil && ctx.Err() == nil && s.link.Err() == nil && o.OnError != nil {
				o.OnError(fmt.Errorf("remove expired records: %w", err))
			}
		}
	}()
	return s, nil
}

// sweep removes what has expired.
func (s *Store) sweep(ctx context.Context) (err error) {
	now := time.Now().Unix()
	for n := int64(sweepBatch); err == nil && n == sweepBatch; {
		n, err = s.exec(ctx, `DELETE FROM preface_records WHERE key IN (
			SELECT key FROM preface_records WHERE used <= $1 LIMIT $2 FOR UPDATE SKIP LOCKED)`, now-s.life.Record, sweepBatch)
	}
	if err == nil {
		_, err = s.exec(ctx, `DELETE FROM preface_versions WHERE used <= $1`, now-s.life.Version)
	}
	return err
}

// Close implements [memory.Store].
func (s *Store) Close() error {
	s.stop()
	<-s.stopped
	s.close()
	return nil
}

// Shared implements [memory.Store].
func (s *Store) Shared() bool { return true }

const selectRecords = `SELECT key, owner, used, data FROM preface_records `

func scanRecord(row pgx.CollectableRow) (r memory.Record, err error) {
	var key, owner []byte
	var used int64
	err = row.Scan(&key, &owner, &used, &r.Data)
	copy(r.Key[:], key)
	copy(r.Owner[:], owner)
	r.Used = time.Unix(used, 0)
	return r, err
}

// Get implements [memory.Store].
func (s *Store) Get(ctx context.Context, keys []memory.Key) ([]memory.Record, error) {
	list := make([][]byte, len(keys))
	for i := range keys {
		list[i] = keys[i][:]
	}
	now := time.Now().Unix()
	found, err := query(ctx, s.db, scanRecord, selectRecords+`WHERE key = ANY($1) AND used > $2`, list, now-s.life.Record)
	var due [][]byte
	for i := range found {
		if now-found[i].Used.Unix() >= s.life.Refresh {
			due = append(due, found[i].Key[:])
		}
	}
	if due != nil {
		// If this fails, the use is noted at the next read.
		_, _ = s.exec(ctx, `UPDATE preface_records SET used = $2 WHERE key IN (
			SELECT key FROM preface_records WHERE key = ANY($1) FOR UPDATE SKIP LOCKED)`, due, now)
	}
	return found, err
}

const upsert = `INSERT INTO preface_records AS r (key, owner, used, data) VALUES ($1, $2, $3, $4)
	ON CONFLICT (key) DO UPDATE SET owner = $2, used = $3, data = $4`

// columns returns the arguments of upsert.
func columns(r memory.Record) []any {
	var owner []byte
	if r.Owner != [16]byte{} {
		owner = r.Owner[:]
	}
	if r.Used.IsZero() {
		r.Used = time.Now()
	}
	return []any{r.Key[:], owner, r.Used.Unix(), bytea(r.Data)}
}

// Put implements [memory.Store].
func (s *Store) Put(ctx context.Context, r memory.Record) error {
	_, err := s.exec(ctx, upsert, columns(r)...)
	return err
}

// PutIf implements [memory.Store].
func (s *Store) PutIf(ctx context.Context, r memory.Record, old []byte) (bool, error) {
	statement := `UPDATE preface_records SET owner = $2, used = $3, data = $4 WHERE key = $1 AND data = $5 AND used > $6`
	if len(old) == 0 {
		statement = upsert + ` WHERE r.data = $5 OR r.used <= $6`
	}
	n, err := s.exec(ctx, statement, append(columns(r), bytea(old), time.Now().Unix()-s.life.Record)...)
	return n > 0, err
}

// Owned implements [memory.Store].
func (s *Store) Owned(ctx context.Context, owner [16]byte) ([]memory.Record, error) {
	return query(ctx, s.db, scanRecord, selectRecords+`WHERE owner = $1 AND used > $2`, owner[:], time.Now().Unix()-s.life.Record)
}

// Scrub implements [memory.Store].
func (s *Store) Scrub(ctx context.Context, owner [16]byte, edit func(memory.Record) []byte) error {
	return s.link.Do(ctx, func(ctx context.Context) error {
		return pgx.BeginTxFunc(ctx, s.pool, readCommitted, func(tx pgx.Tx) error {
			rows, _ := tx.Query(ctx, selectRecords+`WHERE owner = $1 ORDER BY key FOR UPDATE`, owner[:])
			records, err := pgx.CollectRows(rows, scanRecord)
			if err != nil {
				return err
			}
			var b pgx.Batch
			for _, r := range records {
				var data []byte
				if time.Now().Unix()-r.Used.Unix() < s.life.Record {
					data = edit(r)
				}
				if data == nil {
					b.Queue(`DELETE FROM preface_records WHERE key = $1`, r.Key[:])
				} else {
					b.Queue(`UPDATE preface_records SET data = $2 WHERE key = $1 AND data <> $2`, r.Key[:], data)
				}
			}
			return tx.SendBatch(ctx, &b).Close()
		})
	})
}

// Version implements [memory.Store].
func (s *Store) Version(ctx context.Context, id string) ([]byte, error) {
	now := time.Now().Unix()
	found, err := query(ctx, s.db, pgx.RowTo[[]byte],
		`UPDATE preface_versions SET used = $2 WHERE id = $1 AND used > $3 RETURNING source`, id, now, now-s.life.Version)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, memory.ErrNotFound
	}
	return found[0], nil
}

// PutVersion implements [memory.Store].
func (s *Store) PutVersion(ctx context.Context, id string, source []byte) error {
	return s.versions.Put(ctx, s.link, s.life, id, func(ctx context.Context) error {
		_, err := s.pool.Exec(ctx, `INSERT INTO preface_versions VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET used = $2`,
			id, time.Now().Unix(), bytea(source))
		return err
	})
}

// Snapshot implements [memory.Store]. Only one replica gets the snapshot.
func (s *Store) Snapshot(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, remote.Patience)
	defer cancel()
	found, err := query(ctx, s.db, pgx.RowTo[[]byte], `DELETE FROM preface_snapshot RETURNING data`)
	if len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// PutSnapshot implements [memory.Store].
func (s *Store) PutSnapshot(ctx context.Context, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, remote.Patience)
	defer cancel()
	_, err := s.exec(ctx, `INSERT INTO preface_snapshot VALUES (1, $1) ON CONFLICT (id) DO UPDATE SET data = $1`, bytea(data))
	return err
}
