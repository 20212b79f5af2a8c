package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/preface/preface/memory/internal/remote"
)

// migrations[n] takes the schema from version n to n+1. Only ever append.
var migrations = []string{`
	CREATE TABLE preface_records (
		key   bytea PRIMARY KEY,
		owner bytea,           -- null without a user
		used  bigint NOT NULL, -- Unix seconds
		data  bytea NOT NULL
	);
	CREATE INDEX ON preface_records (owner) WHERE owner IS NOT NULL;
	CREATE INDEX ON preface_records (used);
	CREATE TABLE preface_versions (id text PRIMARY KEY, used bigint NOT NULL, source bytea NOT NULL);
	CREATE TABLE preface_snapshot (id int PRIMARY KEY CHECK (id = 1), data bytea NOT NULL);

	CREATE TABLE preface_users (
		owner  bytea PRIMARY KEY,
		epoch  bigint NOT NULL DEFAULT 0,
		seq    bigint NOT NULL DEFAULT 0,
		tenant bytea, -- null once forgotten, like name
		name   bytea
	);
	CREATE TABLE preface_facts (
		owner bytea NOT NULL,
		hash  bytea NOT NULL, -- of key
		key   bytea NOT NULL,
		value bytea NOT NULL,
		PRIMARY KEY (owner, hash)
	);
	CREATE TABLE preface_episodes (
		owner        bytea NOT NULL,
		hash         bytea NOT NULL,            -- of id
		seq          bigint NOT NULL,
		dated        bigint NOT NULL,           -- Unix seconds, for retention
		seconds      bigint NOT NULL,           -- its time, with nanos
		nanos        bigint NOT NULL,
		id           bytea NOT NULL,
		conversation bytea NOT NULL,
		speaker      bytea NOT NULL,
		text         bytea NOT NULL,
		model        bytea NOT NULL DEFAULT '', -- hash of the name of its vector's
		PRIMARY KEY (owner, hash)
	);
	CREATE INDEX ON preface_episodes (owner, seq);
	CREATE INDEX ON preface_episodes (dated);
	CREATE INDEX ON preface_episodes (model);
	-- ANALYZE would copy sample values into pg_statistic, out of a delete's reach.
	ALTER TABLE preface_records ALTER data SET STATISTICS 0;
	ALTER TABLE preface_users ALTER tenant SET STATISTICS 0, ALTER name SET STATISTICS 0;
	ALTER TABLE preface_facts ALTER key SET STATISTICS 0, ALTER value SET STATISTICS 0;
	ALTER TABLE preface_episodes ALTER id SET STATISTICS 0, ALTER conversation SET STATISTICS 0,
		ALTER speaker SET STATISTICS 0, ALTER text SET STATISTICS 0;
`}

// addVectors runs when vectors are first wanted, so the extension may come at any time.
const addVectors = `
	CREATE EXTENSION IF NOT EXISTS vector;
	ALTER TABLE preface_episodes ADD IF NOT EXISTS embedding vector;
	ALTER TABLE preface_episodes ALTER embedding SET STATISTICS 0`

// lockSchema makes replicas take turns until their transactions end. The number spells "preface".
const lockSchema = `SELECT pg_advisory_xact_lock(x'70726566616365'::bigint)`

// readCommitted overrides the server's default: statements here must see what
// was committed while they waited for a lock.
var readCommitted = pgx.TxOptions{IsoLevel: pgx.ReadCommitted}

func migrate(ctx context.Context, pool *pgxpool.Pool) error {
	return pgx.BeginTxFunc(ctx, pool, readCommitted, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, lockSchema); err != nil {
			return err
		}
		// Asked first, so that a role that may not create tables can use those that exist.
		var exists bool
		err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_tables WHERE (schemaname, tablename) = (current_schema(), 'preface_schema'))`).Scan(&exists)
		if err == nil && !exists {
			_, err = tx.Exec(ctx, `CREATE TABLE preface_schema (version int NOT NULL); INSERT INTO preface_schema VALUES (0)`)
		}
		if err != nil {
			return err
		}
		var version int
		if err := tx.QueryRow(ctx, `SELECT version FROM preface_schema`).Scan(&version); err != nil {
			return err
		}
		if version < 0 || version > len(migrations) {
			return remote.Newer(version, len(migrations))
		}
		for _, step := range migrations[version:] {
			if _, err := tx.Exec(ctx, step+`; UPDATE preface_schema SET version = version + 1`); err != nil {
				return err
			}
		}
		return nil
	})
}
