package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/preface/preface/memory"
)

// needVectors makes sure that episodes have a column for vectors.
func (v *Vault) needVectors(ctx context.Context) error {
	if v.hasVectors.Load() {
		return nil
	}
	err := v.link.Do(ctx, func(ctx context.Context) error {
		var exists bool
		err := v.pool.QueryRow(ctx, `SELECT EXISTS (
			SELECT FROM pg_attribute WHERE attrelid = 'preface_episodes'::regclass AND attname = 'embedding')`).Scan(&exists)
		if err == nil && !exists {
			_, err = v.pool.Exec(ctx, lockSchema+`;`+addVectors)
		}
		if e, ok := errors.AsType[*pgconn.PgError](err); ok {
			switch e.Code {
			case "0A000", "58P01", "42501", "42704": // not installed (two ways), not allowed, not in the search path
				return fmt.Errorf("%w: install pgvector and run CREATE EXTENSION vector in this database (%s)", memory.ErrNoVectors, e.Message)
			}
		}
		return err
	})
	v.hasVectors.Store(err == nil)
	return err
}

// Unembedded implements [memory.Vault]. Without pgvector it fails, before
// anyone pays for vectors that cannot be kept.
func (v *Vault) Unembedded(ctx context.Context, model string, limit int) ([]memory.Pending, error) {
	if err := v.needVectors(ctx); err != nil {
		return nil, err
	}
	// Two ordered ranges, because an index cannot answer "not equal".
	return query(ctx, v.db, func(row pgx.CollectableRow) (p memory.Pending, err error) {
		var u memory.User
		p.Episode, err = scanEpisode(row, (*text)(&u.Tenant), (*text)(&u.ID))
		p.User = u
		return p, err
	}, `SELECT `+episodeColumns+`, tenant, name FROM (
			(SELECT owner, `+episodeColumns+` FROM preface_episodes WHERE model < $1 ORDER BY model LIMIT $2) UNION ALL
			(SELECT owner, `+episodeColumns+` FROM preface_episodes WHERE model > $1 ORDER BY model LIMIT $2)
		) e JOIN preface_users USING (owner) LIMIT $2`, memory.Fingerprint(model), max(limit, 0))
}

// SetVectors implements [memory.Vault]. An episode that another call is writing
// is skipped too: waiting for it could deadlock.
func (v *Vault) SetVectors(ctx context.Context, model string, pending []memory.Pending, vectors [][]float32) error {
	if err := memory.CheckVectors(len(pending), vectors...); err != nil {
		return err
	}
	if err := v.needVectors(ctx); err != nil {
		return err
	}
	var b pgx.Batch
	for i, p := range pending {
		b.Queue(`UPDATE preface_episodes SET model = $4, embedding = $5::text::vector WHERE owner = $1 AND hash = (
			SELECT hash FROM preface_episodes WHERE owner = $1 AND hash = $2 AND text = $3 FOR UPDATE SKIP LOCKED)`,
			ownerOf(p.User), memory.Fingerprint(p.Episode.ID), bytea(p.Episode.Text), memory.Fingerprint(model), encodeVector(vectors[i]))
	}
	return v.batch(ctx, &b)
}

// Nearest implements [memory.Vault]. It compares with each of the user's
// vectors: an approximate index over all users' would miss some of them.
func (v *Vault) Nearest(ctx context.Context, u memory.User, model string, vector []float32, k int) ([]memory.Match, error) {
	if err := memory.CheckVectors(1, vector); err != nil {
		return nil, err
	}
	if err := v.needVectors(ctx); err != nil {
		return nil, err
	}
	// The distance from a vector of zeros is NaN, which sorts last. The inner
	// SELECT has the text parsed once, not for each row.
	return query(ctx, v.db, func(row pgx.CollectableRow) (m memory.Match, err error) {
		err = row.Scan((*text)(&m.ID), &m.Similarity)
		return m, err
	}, `SELECT id, 1 - distance FROM (
			SELECT id, seq, embedding <=> (SELECT $3::text::vector) AS distance FROM preface_episodes
			WHERE owner = $1 AND model = $2 AND vector_dims(embedding) = $4 ORDER BY distance, seq DESC LIMIT $5
		) e WHERE distance <> 'NaN' ORDER BY distance, seq DESC`,
		ownerOf(u), memory.Fingerprint(model), encodeVector(vector), len(vector), max(k, 0))
}

// encodeVector writes a vector that is not empty as pgvector reads it.
func encodeVector(vector []float32) string {
	b := []byte{'['}
	for _, x := range vector {
		b = append(strconv.AppendFloat(b, float64(x), 'g', -1, 32), ',')
	}
	b[len(b)-1] = ']'
	return string(b)
}
