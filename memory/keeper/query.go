package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/preface/preface/config"
	"github.com/preface/preface/memory"
)

// databases are the operator's own, which profile queries run on. They have
// their own connections, so that a slow query cannot starve the stores.
type databases struct {
	mu     sync.Mutex
	pools  map[config.Secret]*pgxpool.Pool
	closed bool
}

// pool connects to nothing yet.
func (d *databases) pool(url config.Secret) (*pgxpool.Pool, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return nil, memory.ErrClosed
	}
	if pool := d.pools[url]; pool != nil {
		return pool, nil
	}
	cfg, err := pgxpool.ParseConfig(string(url))
	if err != nil {
		return nil, errors.New("the database's URL is not valid") // the driver's error may quote it
	}
	cfg.ConnConfig.ConnectTimeout = cmp.Or(cfg.ConnConfig.ConnectTimeout, connectLimit)
	pool, err := pgxpool.NewWithConfig(context.Background(), cfg)
	if err != nil {
		return nil, err
	}
	if d.pools == nil {
		d.pools = map[config.Secret]*pgxpool.Pool{}
	}
	d.pools[url] = pool
	return pool, nil
}

func (d *databases) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	for _, pool := range d.pools {
		pool.Close()
	}
}

// profile runs m's query for u in a read-only transaction.
func (d *databases) profile(ctx context.Context, m *config.Memory, u memory.User) (memory.Profile, error) {
	pool, err := d.pool(m.ProfileDatabase)
	if err != nil {
		return nil, err
	}
	tx, err := pool.BeginTx(ctx, pgx.TxOptions{AccessMode: pgx.ReadOnly})
	if err != nil {
		return nil, err
	}
	defer tx.Rollback(ctx) //nolint:errcheck // a connection that cannot roll back is closed

	// Untyped text goes both ways, so $1 fits a column of any type and any value prints.
	params := [][]byte{[]byte(u.ID)}
	if m.QueryTakesTenant() {
		params = append(params, append([]byte{}, u.Tenant...)) // nil would be NULL
	}
	rows := tx.Conn().PgConn().ExecParams(ctx, m.ProfileQuery, params, nil, nil, nil)
	profile, shapeErr := readProfile(rows)
	if _, err = rows.Close(); err == nil {
		return profile, shapeErr
	}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && strings.HasPrefix(e.Code, dataException) {
		if strings.Contains(e.Where, "$1") {
			return nil, nil // "sam" is no integer, so it names nobody in this table
		}
		return nil, fmt.Errorf("the query met a value that it cannot use (SQLSTATE %s)", e.Code) // the server's message quotes it
	}
	return nil, err
}

// connectLimit frees the pool of attempts that outlive their requests.
const connectLimit = 5 * time.Second

// dataException is the SQLSTATE class of a value that does not fit its type.
const dataException = "22"

// readProfile reads rows whose columns are key and value, or one row whose columns are the keys.
func readProfile(rows *pgconn.ResultReader) (p memory.Profile, err error) {
	add := func(key string, column pgconn.FieldDescription, raw []byte) {
		value := strings.Clone(clip(string(raw), MaxValue))
		if column.DataTypeOID == pgtype.BoolOID && raw != nil {
			value = strconv.FormatBool(value == "t")
		}
		if key != "" && strings.TrimSpace(value) != "" {
			p = append(p, memory.Fact{Key: key, Value: value})
		}
	}
	pairs := false
	for n := 0; rows.NextRow(); n++ {
		columns, values := rows.FieldDescriptions(), rows.Values()
		switch pairs = len(columns) == 2 && columns[0].Name == "key" && columns[1].Name == "value"; {
		case n == MaxFacts:
			return nil, fmt.Errorf("it returned more than %d rows", MaxFacts)
		case pairs:
			add(string(values[0]), columns[1], values[1])
		case n > 0:
			return nil, errors.New("it returned several rows; return one, or two columns named key and value")
		default:
			for i, column := range columns {
				add(column.Name, column, values[i])
			}
		}
	}
	if pairs { // rows come in any order, and another order would read as a changed profile
		slices.SortFunc(p, func(a, b memory.Fact) int { return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Value, b.Value)) })
	}
	return p, nil
}
