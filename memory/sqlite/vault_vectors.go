package sqlite

import (
	"context"
	"database/sql"
	"encoding/binary"
	"math"

	_ "modernc.org/sqlite/vec" // adds sqlite-vec's functions to every connection

	"github.com/preface/preface/memory"
)

// Unembedded implements [memory.Vault].
func (v *Vault) Unembedded(ctx context.Context, model string, limit int) ([]memory.Pending, error) {
	// Two ranges, because an index cannot answer "not equal".
	const pending = `SELECT ` + episodeColumns + `, tenant, name FROM episodes INDEXED BY episodes_by_model CROSS JOIN users USING (user)`
	found, err := collect(func(rows *sql.Rows, p *memory.Pending) error {
		return scanEpisode(rows, &p.Episode, &p.User.Tenant, &p.User.ID)
	})(v.reader.QueryContext(ctx, pending+` WHERE model < ?1 UNION ALL `+pending+` WHERE model > ?1 LIMIT ?2`,
		memory.Fingerprint(model), max(limit, 0)))
	return found, v.explain(ctx, "read", err)
}

// SetVectors implements [memory.Vault].
func (v *Vault) SetVectors(ctx context.Context, model string, pending []memory.Pending, vectors [][]float32) error {
	if err := memory.CheckVectors(len(pending), vectors...); err != nil {
		return err
	}
	return v.explain(ctx, "write to", transact(ctx, v.writer, func(tx *sql.Tx) error {
		const same = `WHERE user = (SELECT user FROM users WHERE owner = ?1) AND hash = ?2 AND text = ?3`
		for i, p := range pending {
			_, err := tx.Exec(`
				UPDATE episodes SET model = ?4 `+same+`;
				REPLACE INTO vectors SELECT episode, ?5 FROM episodes `+same,
				ownerOf(p.User), memory.Fingerprint(p.Episode.ID), p.Episode.Text, memory.Fingerprint(model), encodeVector(vectors[i]))
			if err != nil {
				return err
			}
		}
		return nil
	}))
}

// Nearest implements [memory.Vault]. It compares with each of the user's vectors.
func (v *Vault) Nearest(ctx context.Context, u memory.User, model string, vector []float32, k int) ([]memory.Match, error) {
	if err := memory.CheckVectors(1, vector); err != nil {
		return nil, err
	}
	// The distance from a vector of zeros is null.
	found, err := collect(func(rows *sql.Rows, m *memory.Match) error { return rows.Scan(&m.ID, &m.Similarity) })(
		v.reader.QueryContext(ctx, `
			SELECT id, similarity FROM (
				SELECT id, seq, 1 - vec_distance_cosine(vector, ?1) AS similarity
				FROM episodes INDEXED BY episodes_in_order CROSS JOIN vectors USING (episode)
				WHERE user = (SELECT user FROM users WHERE owner = ?2) AND model = ?3 AND length(vector) = length(?1)
				ORDER BY similarity DESC, seq DESC LIMIT ?4)
			WHERE similarity IS NOT NULL ORDER BY similarity DESC, seq DESC`,
			encodeVector(vector), ownerOf(u), memory.Fingerprint(model), max(k, 0)))
	return found, v.explain(ctx, "read", err)
}

func encodeVector(vector []float32) []byte {
	b := make([]byte, 0, 4*len(vector))
	for _, x := range vector {
		b = binary.LittleEndian.AppendUint32(b, math.Float32bits(x))
	}
	return b
}
