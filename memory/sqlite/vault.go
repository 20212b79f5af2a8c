package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/preface/preface/memory"
)

// VaultFileName is the vault's file within its folder.
const VaultFileName = "memory.db"

// vaultMigrations[n] takes the schema from version n to n+1. Only ever append.
// No index may hold a user's text: see zeroGaps.
var vaultMigrations = []string{`
	CREATE TABLE users (
		user   INTEGER PRIMARY KEY,
		owner  BLOB NOT NULL UNIQUE,
		epoch  INTEGER NOT NULL DEFAULT 0,
		seq    INTEGER NOT NULL DEFAULT 0,
		tenant TEXT, -- null once forgotten, like name
		name   TEXT
	);
	CREATE TABLE facts (
		user  INTEGER NOT NULL,
		hash  BLOB NOT NULL, -- of key
		key   TEXT NOT NULL,
		value TEXT NOT NULL,
		UNIQUE (user, hash)
	);
	CREATE TABLE episodes (
		episode      INTEGER PRIMARY KEY,
		user         INTEGER NOT NULL,
		seq          INTEGER NOT NULL,
		hash         BLOB NOT NULL,             -- of id
		model        BLOB NOT NULL DEFAULT x'', -- hash of the name of its vector's
		dated        INTEGER NOT NULL,          -- Unix seconds, for retention
		seconds      INTEGER NOT NULL,          -- its time, with nanos
		nanos        INTEGER NOT NULL,
		id           TEXT NOT NULL,
		conversation TEXT NOT NULL,
		speaker      TEXT NOT NULL,
		text         TEXT NOT NULL,
		UNIQUE (user, hash)
	);
	CREATE INDEX episodes_in_order ON episodes (user, seq);
	CREATE INDEX episodes_by_age ON episodes (dated);
	CREATE INDEX episodes_by_model ON episodes (model);
	CREATE TABLE vectors (
		episode INTEGER PRIMARY KEY REFERENCES episodes ON DELETE CASCADE,
		vector  BLOB NOT NULL -- little-endian float32s
	);
`}

const (
	vaultPatience = 10 * time.Millisecond
	// vaultReaders leaves Head a connection while others load episodes.
	vaultReaders = 16
)

// A Vault is a [memory.Vault] on disk. It caches nothing, so what one process
// writes another reads at once.
type Vault struct {
	file
	head   *sql.Stmt
	closed atomic.Bool
}

var _ memory.Vault = (*Vault)(nil)

// OpenVault opens the vault in dir, creating both if need be.
func OpenVault(dir string) (*Vault, error) {
	f, err := openFile(filepath.Join(dir, VaultFileName), vaultMigrations, vaultPatience,
		"synchronous(FULL)", "foreign_keys(ON)", "journal_size_limit(16777216)")
	if err != nil {
		return nil, fmt.Errorf("open the store in %s: %w", dir, err)
	}
	f.reader.SetMaxOpenConns(vaultReaders)
	head, err := f.reader.Prepare(`SELECT epoch, seq, key, value FROM users LEFT JOIN facts USING (user) WHERE owner = ?`)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", f.path, err), f.disconnect())
	}
	return &Vault{file: f, head: head}, nil
}

// Close implements [memory.Vault].
func (v *Vault) Close() error {
	v.closed.Store(true)
	return v.disconnect()
}

// explain says what was being done when err, if there is one, came about.
func (v *Vault) explain(ctx context.Context, doing string, err error) error {
	switch {
	case err == nil || errors.Is(err, memory.ErrStale):
		return err
	case v.closed.Load():
		return memory.ErrClosed
	case ctx.Err() != nil:
		err = ctx.Err()
	}
	return fmt.Errorf("%s %s: %w", doing, v.path, err)
}

func ownerOf(u memory.User) []byte {
	owner := u.Owner()
	return owner[:]
}

// collect returns a function that turns the result of a query into a list.
func collect[T any](scan func(*sql.Rows, *T) error) func(*sql.Rows, error) ([]T, error) {
	return func(rows *sql.Rows, err error) (list []T, _ error) {
		if err != nil {
			return nil, err
		}
		defer rows.Close()
		for rows.Next() {
			list = append(list, *new(T))
			if err := scan(rows, &list[len(list)-1]); err != nil {
				return nil, err
			}
		}
		if err := rows.Err(); err != nil {
			return nil, err
		}
		return list, nil
	}
}

// Head implements [memory.Vault].
func (v *Vault) Head(ctx context.Context, u memory.User) (h memory.Head, err error) {
	var key, value sql.NullString
	facts, err := collect(func(rows *sql.Rows, f *memory.Fact) error {
		err := rows.Scan(&h.Epoch, &h.Seq, &key, &value)
		f.Key, f.Value = key.String, value.String
		return err
	})(v.head.QueryContext(ctx, ownerOf(u)))
	if key.Valid {
		slices.SortFunc(facts, func(a, b memory.Fact) int { return strings.Compare(a.Key, b.Key) })
		h.Profile = facts
	}
	return h, v.explain(ctx, "read", err)
}

// write runs f with u's row and latest seq, if epoch is current.
func (v *Vault) write(ctx context.Context, u memory.User, epoch int64, f func(tx *sql.Tx, user, seq int64) error) error {
	if u.ID == "" {
		return memory.ErrNoUser
	}
	return v.explain(ctx, "write to", transact(ctx, v.writer, func(tx *sql.Tx) error {
		var user, current, seq int64
		err := tx.QueryRow(`
			INSERT INTO users (owner, tenant, name) VALUES (?, ?, ?)
			ON CONFLICT (owner) DO UPDATE SET tenant = excluded.tenant, name = excluded.name
			RETURNING user, epoch, seq`, ownerOf(u), u.Tenant, u.ID).Scan(&user, &current, &seq)
		if err != nil {
			return err
		}
		if epoch != memory.AnyEpoch && epoch != current {
			return memory.ErrStale
		}
		return f(tx, user, seq)
	}))
}

// SetProfile implements [memory.Vault].
func (v *Vault) SetProfile(ctx context.Context, u memory.User, epoch int64, key, value string) error {
	return v.write(ctx, u, epoch, func(tx *sql.Tx, user, _ int64) error {
		_, err := tx.Exec(`REPLACE INTO facts VALUES (?, ?, ?, ?)`, user, memory.Fingerprint(key), key, value)
		return err
	})
}

// AddEpisodes implements [memory.Vault].
func (v *Vault) AddEpisodes(ctx context.Context, u memory.User, epoch int64, episodes []memory.Episode) error {
	return v.write(ctx, u, epoch, func(tx *sql.Tx, user, seq int64) error {
		// Replacing deletes the old row, and with it the vector.
		insert, err := tx.Prepare(`
			REPLACE INTO episodes (user, hash, seq, dated, seconds, nanos, id, conversation, speaker, text)
			SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10 WHERE NOT EXISTS (
				SELECT 1 FROM episodes
				WHERE (user, hash) = (?1, ?2) AND (seconds, nanos, conversation, speaker, text) = (?5, ?6, ?8, ?9, ?10))`)
		if err != nil {
			return err
		}
		defer insert.Close()
		now := time.Now()
		for _, e := range memory.Episodes(episodes).Distinct() {
			added, err := affected(insert.Exec(user, memory.Fingerprint(e.ID), seq+1, e.Dated(now),
				e.Time.Unix(), e.Time.Nanosecond(), e.ID, e.Conversation, e.Speaker, e.Text))
			if err != nil {
				return err
			}
			seq += added
		}
		_, err = tx.Exec(`UPDATE users SET seq = ? WHERE user = ?`, seq, user)
		return err
	})
}

const episodeColumns = `id, text, conversation, speaker, seconds, nanos`

// scanEpisode reads episodeColumns, and any columns after them into more.
func scanEpisode(rows *sql.Rows, e *memory.Episode, more ...any) error {
	var seconds, nanos int64
	err := rows.Scan(append([]any{&e.ID, &e.Text, &e.Conversation, &e.Speaker, &seconds, &nanos}, more...)...)
	e.Time = time.Unix(seconds, nanos).UTC()
	return err
}

// Episodes implements [memory.Vault].
func (v *Vault) Episodes(ctx context.Context, u memory.User, afterSeq int64) ([]memory.Episode, error) {
	found, err := collect(func(rows *sql.Rows, e *memory.Episode) error { return scanEpisode(rows, e) })(
		v.reader.QueryContext(ctx, `SELECT `+episodeColumns+` FROM episodes
			WHERE user = (SELECT user FROM users WHERE owner = ?) AND seq > ? ORDER BY seq`, ownerOf(u), afterSeq))
	return found, v.explain(ctx, "read", err)
}
