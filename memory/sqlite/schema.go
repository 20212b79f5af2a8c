package sqlite

import (
	"errors"
	"fmt"
	"path/filepath"
)

// FileName is the store's file within its folder.
const FileName = "preface.db"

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
`, `
	-- Marks the empty packs that tell other processes to drop their copies.
	CREATE TABLE scrubs (
		id    INTEGER PRIMARY KEY, -- the pack's
		owner BLOB NOT NULL,
		at    INTEGER NOT NULL     -- Unix nanoseconds
	);
`}

// connect opens the store's file.
func (s *Store) connect(dir string) (err error) {
	s.file, err = openFile(filepath.Join(dir, FileName), migrations, busyTimeout,
		"synchronous(NORMAL)",
		fmt.Sprintf("wal_autocheckpoint(%d)", s.batchSize()/pageSize),
		fmt.Sprintf("journal_size_limit(%d)", 2*s.batchSize()))
	if err != nil {
		return err
	}
	if s.readPack, err = s.reader.Prepare(`SELECT records FROM packs WHERE id = ?`); err != nil {
		return errors.Join(err, s.disconnect())
	}
	return nil
}
