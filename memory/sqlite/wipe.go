package sqlite

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"time"
)

// wipe removes what is left of deleted rows from the database and its
// write-ahead log, and makes the deletion durable. It reads the whole file,
// and goes on even if the caller has left.
func (f *file) wipe(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	if err := transact(ctx, f.writer, zeroGaps); err != nil {
		return err
	}
	// SQLite waits for readers and writers, but not for another checkpoint.
	for start := time.Now(); time.Since(start) < busyTimeout; time.Sleep(5 * time.Millisecond) {
		var busy, frames, moved int
		err := f.writer.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frames, &moved)
		if err != nil || busy == 0 {
			return err
		}
	}
	return errors.New("another program is reading the file, so its write-ahead log still holds what was deleted: try again")
}

// zeroGaps clears the unused middle of each page that holds rows. When SQLite
// repacks a page it leaves copies of rows there, which secure_delete misses.
// Indexes need no such care: here they hold only hashes and numbers.
func zeroGaps(tx *sql.Tx) error {
	// A table's leaf starts with the byte 13, as no other page does below 2^27 pages.
	rows, err := tx.Query(`SELECT pgno, data FROM sqlite_dbpage WHERE substr(data, 1, 1) = x'0d'`)
	if err != nil {
		return err
	}
	defer rows.Close()
	cleared := map[int64][]byte{}
	for rows.Next() {
		var number int64
		var page []byte
		if err := rows.Scan(&number, &page); err != nil {
			return err
		}
		// After 8 bytes of header come 2 for each row, then the gap, then the rows.
		from, to := 8+2*int(binary.BigEndian.Uint16(page[3:])), int(binary.BigEndian.Uint16(page[5:]))
		if from < to && to <= len(page) && bytes.Count(page[from:to], []byte{0}) < to-from {
			clear(page[from:to])
			cleared[number] = page
		}
	}
	if err := rows.Err(); err != nil {
		return err
	}
	for number, page := range cleared {
		if _, err := tx.Exec(`UPDATE sqlite_dbpage SET data = ? WHERE pgno = ?`, page, number); err != nil {
			return err
		}
	}
	return nil
}
