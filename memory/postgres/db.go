// Package postgres keeps a [memory.Store] and a [memory.Vault] in PostgreSQL,
// for any number of replicas. Its tables, whose names start with "preface_", go
// in the first schema of the search path. Only vectors need the pgvector extension.
//
// Users' strings are kept as bytea, since text cannot hold NUL or invalid UTF-8.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/preface/preface/memory/internal/remote"
)

// Options configure a Store or a Vault. The zero value is usable.
type Options struct {
	// Expire is how long a Store's record lives without use: 30 days if zero.
	Expire time.Duration
	// OnError, if set, hears of outages and of failures in the background.
	OnError func(error)
}

// defaultConns is a pool's size unless the URL sets pool_max_conns.
const defaultConns = 10

// A db is a pool of connections, and the link that guards it.
type db struct {
	pool *pgxpool.Pool
	link *remote.Link
}

func connect(ctx context.Context, url string, o Options) (db, error) {
	cfg, err := pgxpool.ParseConfig(url)
	// A stray @ shows that part of the password was taken for a name, which errors would then repeat.
	if err != nil || strings.Contains(cfg.ConnConfig.Host+cfg.ConnConfig.Database, "@") {
		// The cause quotes the URL, and cannot tell which part of a malformed one is the password.
		return db{}, errors.New("the PostgreSQL URL is not valid: write it as postgres://user:password@host:5432/database, " +
			"percent-encode the password, and check its options and the files they name")
	}
	if !strings.Contains(url, "pool_max_conns") {
		cfg.MaxConns = defaultConns
	}
	conn := cfg.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = remote.Patience
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "preface"
	}
	var d db
	if d.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), cfg); err != nil {
		return db{}, fmt.Errorf("set up the PostgreSQL pool: %w", err)
	}
	d.link, err = remote.Connect(ctx, remote.Server{
		Name: "PostgreSQL at " + net.JoinHostPort(conn.Host, strconv.Itoa(int(conn.Port))),
		Ping: func(ctx context.Context) error {
			err := d.pool.Ping(ctx)
			if err != nil {
				d.pool.Reset() // the other connections are as dead as this one
			}
			return classify(err)
		},
		Migrate: func(ctx context.Context) error { return classify(migrate(ctx, d.pool)) },
		OnError: o.OnError,
	})
	if err != nil {
		d.pool.Close()
	}
	return d, err
}

// classify marks the errors that only the operator can mend.
func classify(err error) error {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch e.Code[:min(2, len(e.Code))] {
		case "28", "3D", "3F", "42": // credentials, database, schema, privileges or names
			return remote.Refuse(e)
		}
	}
	return err
}

// close does not wait long for the pool, which gives a silent server many seconds to say goodbye.
func (d db) close() {
	d.link.Close()
	closed := make(chan struct{})
	go func() {
		d.pool.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(remote.Patience / 4):
	}
}

// exec runs one statement and returns how many rows it changed.
func (d db) exec(ctx context.Context, statement string, args ...any) (n int64, err error) {
	err = d.link.Do(ctx, func(ctx context.Context) error {
		tag, err := d.pool.Exec(ctx, statement, args...)
		n = tag.RowsAffected()
		return err
	})
	return n, err
}

// batch runs b as one transaction, in one round trip.
func (d db) batch(ctx context.Context, b *pgx.Batch) error {
	return d.link.Do(ctx, func(ctx context.Context) error { return d.pool.SendBatch(ctx, b).Close() })
}

// query returns a statement's rows as a list.
func query[T any](ctx context.Context, d db, scan pgx.RowToFunc[T], statement string, args ...any) (list []T, err error) {
	err = d.link.Do(ctx, func(ctx context.Context) error {
		rows, _ := d.pool.Query(ctx, statement, args...) // rows has the error too
		list, err = pgx.AppendRows(list, rows, scan)
		return err
	})
	return list, err
}

// text scans bytea into a string.
type text string

func (t *text) ScanBytes(b []byte) error {
	*t = text(b)
	return nil
}

// bytea is s as an argument. It is never null.
func bytea[T string | []byte](s T) []byte {
	if len(s) == 0 {
		return []byte{}
	}
	return []byte(s)
}
