package postgres

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/preface/preface/memory"
)

// expireBatch is how many episodes, at most, choose the users of one round of expiry.
const expireBatch = 500

// A Vault is a [memory.Vault] in PostgreSQL. It caches nothing.
//
// Each write is one batch, which first locks the user's row. That orders it
// with deletes, and makes seq visible in the order it grows.
type Vault struct {
	db
	hasVectors atomic.Bool
}

var _ memory.Vault = (*Vault)(nil)

// OpenVault returns the vault at url. It fails as [Open] does.
func OpenVault(ctx context.Context, url string, o Options) (*Vault, error) {
	d, err := connect(ctx, url, o)
	if err != nil {
		return nil, err
	}
	return &Vault{db: d}, nil
}

// Close implements [memory.Vault].
func (v *Vault) Close() error {
	v.close()
	return nil
}

func ownerOf(u memory.User) []byte {
	owner := u.Owner()
	return owner[:]
}

// Head implements [memory.Vault].
func (v *Vault) Head(ctx context.Context, u memory.User) (h memory.Head, err error) {
	var hasFacts bool
	facts, err := query(ctx, v.db, func(row pgx.CollectableRow) (f memory.Fact, err error) {
		err = row.Scan(&h.Epoch, &h.Seq, &hasFacts, (*text)(&f.Key), (*text)(&f.Value))
		return f, err
	}, `SELECT epoch, seq, key IS NOT NULL, key, value FROM preface_users LEFT JOIN preface_facts USING (owner)
		WHERE owner = $1 ORDER BY key`, ownerOf(u))
	if hasFacts {
		h.Profile = facts
	}
	return h, err
}

// current is true if the epoch in $2 is AnyEpoch or that of the owner in $1.
const current = `EXISTS (SELECT FROM preface_users WHERE owner = $1 AND $2::bigint IN (-1, epoch))`

// write runs a statement with u's row locked. Its $1 and $2 are the owner and
// epoch, and it must do nothing unless they are current.
func (v *Vault) write(ctx context.Context, u memory.User, epoch int64, statement string, args ...any) error {
	if u.ID == "" {
		return memory.ErrNoUser
	}
	var fresh bool
	var b pgx.Batch
	// A stale write must not bring back the name of a user who has been forgotten.
	b.Queue(`
		INSERT INTO preface_users AS u (owner, tenant, name)
		SELECT $1::bytea, $3::bytea, $4::bytea WHERE $2::bigint IN (-1, 0) OR `+current+`
		ON CONFLICT (owner) DO UPDATE SET tenant = $3, name = $4 WHERE $2 IN (-1, u.epoch)`,
		ownerOf(u), epoch, bytea(u.Tenant), bytea(u.ID),
	).Exec(func(tag pgconn.CommandTag) error {
		fresh = tag.RowsAffected() > 0
		return nil
	})
	b.Queue(statement, append([]any{ownerOf(u), epoch}, args...)...)
	if err := v.batch(ctx, &b); err != nil || fresh {
		return err
	}
	return memory.ErrStale
}

// SetProfile implements [memory.Vault].
func (v *Vault) SetProfile(ctx context.Context, u memory.User, epoch int64, key, value string) error {
	return v.write(ctx, u, epoch, `
		INSERT INTO preface_facts SELECT $1::bytea, $3::bytea, $4::bytea, $5::bytea WHERE `+current+`
		ON CONFLICT (owner, hash) DO UPDATE SET value = $5`, memory.Fingerprint(key), bytea(key), bytea(value))
}

// AddEpisodes implements [memory.Vault].
func (v *Vault) AddEpisodes(ctx context.Context, u memory.User, epoch int64, episodes []memory.Episode) error {
	var hashes, ids, conversations, speakers, texts [][]byte
	var dates, seconds, nanos []int64
	now := time.Now()
	for _, e := range memory.Episodes(episodes).Distinct() {
		hashes, ids, texts = append(hashes, memory.Fingerprint(e.ID)), append(ids, bytea(e.ID)), append(texts, bytea(e.Text))
		conversations, speakers = append(conversations, bytea(e.Conversation)), append(speakers, bytea(e.Speaker))
		dates, seconds, nanos = append(dates, e.Dated(now)), append(seconds, e.Time.Unix()), append(nanos, int64(e.Time.Nanosecond()))
	}
	// Reading "removed" first orders the delete before the insert. A new row has no vector.
	return v.write(ctx, u, epoch, `
		WITH changed AS (
			SELECT e.*, row_number() OVER (ORDER BY place) AS n
			FROM unnest($3::bytea[], $4::bigint[], $5::bigint[], $6::bigint[], $7::bytea[], $8::bytea[], $9::bytea[], $10::bytea[])
				WITH ORDINALITY AS e (hash, dated, seconds, nanos, id, conversation, speaker, text, place)
			WHERE `+current+` AND (
				SELECT (o.seconds, o.nanos, o.conversation, o.speaker, o.text) = (e.seconds, e.nanos, e.conversation, e.speaker, e.text)
				FROM preface_episodes o WHERE o.owner = $1 AND o.hash = e.hash) IS NOT TRUE
		), removed AS (
			DELETE FROM preface_episodes WHERE owner = $1 AND hash = ANY (ARRAY(SELECT hash FROM changed)) RETURNING 1
		), added AS (
			INSERT INTO preface_episodes (owner, hash, seq, dated, seconds, nanos, id, conversation, speaker, text)
			SELECT $1, hash, (SELECT seq FROM preface_users WHERE owner = $1) + n, dated, seconds, nanos, id, conversation, speaker, text
			FROM changed WHERE (SELECT count(*) FROM removed) >= 0
		)
		UPDATE preface_users SET seq = seq + (SELECT count(*) FROM changed) WHERE owner = $1`,
		hashes, dates, seconds, nanos, ids, conversations, speakers, texts)
}

const episodeColumns = `id, text, conversation, speaker, seconds, nanos`

// scanEpisode reads episodeColumns, and any columns after them into more.
func scanEpisode(row pgx.CollectableRow, more ...any) (e memory.Episode, err error) {
	var seconds, nanos int64
	err = row.Scan(append([]any{(*text)(&e.ID), (*text)(&e.Text), (*text)(&e.Conversation), (*text)(&e.Speaker), &seconds, &nanos}, more...)...)
	e.Time = time.Unix(seconds, nanos).UTC()
	return e, err
}

// Episodes implements [memory.Vault].
func (v *Vault) Episodes(ctx context.Context, u memory.User, afterSeq int64) ([]memory.Episode, error) {
	return query(ctx, v.db, func(row pgx.CollectableRow) (memory.Episode, error) { return scanEpisode(row) },
		`SELECT `+episodeColumns+` FROM preface_episodes WHERE owner = $1 AND seq > $2 ORDER BY seq`, ownerOf(u), afterSeq)
}

// DeleteProfile implements [memory.Vault].
func (v *Vault) DeleteProfile(ctx context.Context, u memory.User, key string) (bool, error) {
	return v.deleteFrom(ctx, "preface_facts", u, `hash = $2`, memory.Fingerprint(key))
}

// DeleteEpisode implements [memory.Vault].
func (v *Vault) DeleteEpisode(ctx context.Context, u memory.User, id string) (bool, error) {
	return v.deleteFrom(ctx, "preface_episodes", u, `hash = $2`, memory.Fingerprint(id))
}

// deleteFrom deletes u's rows that meet a condition on $2, and starts a new epoch if there were any.
func (v *Vault) deleteFrom(ctx context.Context, table string, u memory.User, condition string, arg any) (found bool, err error) {
	var b pgx.Batch
	b.Queue(`SELECT FROM preface_users WHERE owner = $1 FOR UPDATE`, ownerOf(u))
	b.Queue(`
		WITH removed AS (DELETE FROM `+table+` WHERE owner = $1 AND `+condition+` RETURNING 1)
		UPDATE preface_users SET epoch = epoch + 1 WHERE owner = $1 AND EXISTS (SELECT FROM removed)`, ownerOf(u), arg,
	).Exec(func(tag pgconn.CommandTag) error {
		found = tag.RowsAffected() > 0
		return nil
	})
	err = v.batch(ctx, &b)
	return found && err == nil, err
}

// Forget implements [memory.Vault].
func (v *Vault) Forget(ctx context.Context, u memory.User) error {
	if u.ID == "" {
		return memory.ErrNoUser
	}
	var b pgx.Batch
	b.Queue(`INSERT INTO preface_users AS u (owner, epoch) VALUES ($1, 1)
		ON CONFLICT (owner) DO UPDATE SET epoch = u.epoch + 1, seq = 0, tenant = NULL, name = NULL`, ownerOf(u))
	b.Queue(`DELETE FROM preface_facts WHERE owner = $1`, ownerOf(u))
	b.Queue(`DELETE FROM preface_episodes WHERE owner = $1`, ownerOf(u))
	return v.batch(ctx, &b)
}

// Expire implements [memory.Vault]. It takes one user at a time, so that it
// never holds two users' locks.
func (v *Vault) Expire(ctx context.Context, before time.Time) (users []memory.User, _ error) {
	for {
		due, err := query(ctx, v.db, func(row pgx.CollectableRow) (u memory.User, err error) {
			err = row.Scan((*text)(&u.Tenant), (*text)(&u.ID))
			return u, err
		}, `SELECT tenant, name FROM preface_users WHERE owner IN (SELECT owner FROM preface_episodes WHERE dated < $1 LIMIT $2)`,
			before.Unix(), expireBatch)
		if len(due) == 0 {
			return users, err
		}
		for _, u := range due {
			found, err := v.deleteFrom(ctx, "preface_episodes", u, `dated < $2`, before.Unix())
			if err != nil {
				return append(users, u), err // the delete may have been made
			}
			if found {
				users = append(users, u)
			}
		}
	}
}
