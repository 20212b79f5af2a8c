package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

const (
	pageSize    = 8192
	maxReaders  = 4
	busyTimeout = 5 * time.Second // how long to wait for another process's write
)

// A file is an open database.
type file struct {
	path   string
	writer *sql.DB // one connection
	reader *sql.DB
}

// openFile opens a database, creating it if need be and bringing its schema up to date.
// The writer waits for a lock in steps of patience, which a context cannot cut short.
func openFile(path string, migrations []string, patience time.Duration, pragmas ...string) (f file, err error) {
	if f.path, err = filepath.Abs(path); err != nil {
		return f, err
	}
	if err := create(f.path); err != nil {
		return f, err
	}
	if f.writer, err = pool(f.path, 1, patience, pragmas); err != nil {
		return f, err
	}
	if f.reader, err = pool(f.path, maxReaders, busyTimeout, pragmas); err != nil {
		return f, errors.Join(err, f.writer.Close())
	}
	// SQLite does not wait for the lock that switching to WAL needs.
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		if err = migrate(f.writer, migrations); !isBusy(err) || time.Since(start) > busyTimeout {
			break
		}
	}
	if err != nil {
		return f, errors.Join(fmt.Errorf("%s: %w", filepath.Base(path), err), f.disconnect())
	}
	return f, nil
}

func (f *file) disconnect() error { return errors.Join(f.reader.Close(), f.writer.Close()) }

// create makes the file private; SQLite gives its side files the same mode.
// It never opens an existing file, since closing that would drop the locks
// that SQLite holds on it elsewhere in this process.
func create(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return f.Close()
}

func pool(path string, size int, patience time.Duration, pragmas []string) (*sql.DB, error) {
	source := url.URL{
		Scheme: "file",
		Path:   "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: url.Values{"_txlock": {"immediate"}, "_pragma": append([]string{
			fmt.Sprintf("busy_timeout(%d)", patience.Milliseconds()),
			"secure_delete(ON)",
			"temp_store(MEMORY)", // so that no text spills into other files
		}, pragmas...)}.Encode(),
	}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return db, nil
}

func isBusy(err error) bool {
	e, ok := errors.AsType[*sqlite.Error](err)
	return ok && e.Code()&0xff == codes.SQLITE_BUSY
}

func migrate(db *sql.DB, migrations []string) error {
	// The first two take effect only on a new file. With auto_vacuum, the
	// file shrinks as rows are deleted.
	setup := fmt.Sprintf(`PRAGMA page_size = %d; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL`, pageSize)
	if _, err := db.Exec(setup); err != nil {
		return err
	}
	return transact(context.Background(), db, func(tx *sql.Tx) error {
		var version int
		if err := tx.QueryRow(`PRAGMA user_version`).Scan(&version); err != nil {
			return err
		}
		if version < 0 || version > len(migrations) {
			return fmt.Errorf("written by a newer release (schema %d; this one knows up to %d): upgrade, or use another folder", version, len(migrations))
		}
		for _, step := range migrations[version:] {
			if _, err := tx.Exec(step); err != nil {
				return err
			}
		}
		// Written even if unchanged, so that a read-only store fails here.
		_, err := tx.Exec(fmt.Sprintf(`PRAGMA user_version = %d`, len(migrations)))
		return err
	})
}

// transact runs f with the file's write lock, and commits if f succeeds.
func transact(ctx context.Context, db *sql.DB, f func(*sql.Tx) error) error {
	start := time.Now()
	tx, err := db.BeginTx(ctx, nil)
	for isBusy(err) && time.Since(start) < busyTimeout {
		tx, err = db.BeginTx(ctx, nil)
	}
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after Commit, and f's error matters more
	if err := f(tx); err != nil {
		return err
	}
	return tx.Commit()
}
