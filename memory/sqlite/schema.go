package sqlite

import (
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

// FileName is the store's file within its folder.
const FileName = "preface.db"

const (
	pageSize    = 8192
	maxReaders  = 4
	busyTimeout = 5 * time.Second // how long to wait for another process's write
)

// migrations[n] takes the schema from version n to n+1. Only ever append.
var migrations = []string{`
	CREATE TABLE packs (
		id      INTEGER PRIMARY KEY AUTOINCREMENT, -- records ever written, up to this pack's last
		written INTEGER NOT NULL,                  -- Unix seconds
		hashes  BLOB NOT NULL,                     -- 8 bytes for each record's key
		owners  BLOB,                              -- 16 bytes for each user with a record here
		records BLOB NOT NULL
	);
	-- Lets a process load its index without reading any record.
	CREATE INDEX pack_heads ON packs (id, written, hashes);
	CREATE TABLE versions (id TEXT PRIMARY KEY, used INTEGER NOT NULL, source BLOB);
	CREATE TABLE snapshot (id INTEGER PRIMARY KEY CHECK (id = 1), data BLOB);
`}

// connect opens the file, bringing its schema up to date.
func (s *Store) connect(dir string) (err error) {
	if s.path, err = filepath.Abs(filepath.Join(dir, FileName)); err != nil {
		return err
	}
	if err := create(s.path); err != nil {
		return err
	}
	source := url.URL{
		Scheme: "file",
		Path:   "/" + strings.TrimPrefix(filepath.ToSlash(s.path), "/"),
		RawQuery: url.Values{"_txlock": {"immediate"}, "_pragma": {
			fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds()),
			"synchronous(NORMAL)",
			fmt.Sprintf("wal_autocheckpoint(%d)", s.batchSize()/pageSize),
			fmt.Sprintf("journal_size_limit(%d)", 2*s.batchSize()),
		}}.Encode(),
	}
	if s.writer, err = pool(source, 1); err != nil {
		return err
	}
	if s.reader, err = pool(source, maxReaders); err != nil {
		return errors.Join(err, s.writer.Close())
	}
	// SQLite does not wait for the lock that switching to WAL needs.
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		if err = migrate(s.writer); !isBusy(err) || time.Since(start) > busyTimeout {
			break
		}
	}
	if err == nil {
		s.readPack, err = s.reader.Prepare(`SELECT records FROM packs WHERE id = ?`)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("%s: %w", FileName, err), s.reader.Close(), s.writer.Close())
	}
	return nil
}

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

func pool(source url.URL, size int) (*sql.DB, error) {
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

func migrate(db *sql.DB) error {
	// The first two take effect only on a new file. With auto_vacuum, the
	// file shrinks as rows are deleted.
	setup := fmt.Sprintf(`PRAGMA page_size = %d; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL`, pageSize)
	if _, err := db.Exec(setup); err != nil {
		return err
	}
	return transact(db, func(tx *sql.Tx) error {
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
func transact(db *sql.DB, f func(*sql.Tx) error) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after Commit, and f's error matters more
	if err := f(tx); err != nil {
		return err
	}
	return tx.Commit()
}
