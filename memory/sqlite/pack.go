package sqlite

import (
	"bytes"
	"encoding/binary"
	"errors"
	"time"

	"github.com/preface/preface/memory"
)

// A row costs far more to write than its bytes do, so records share rows. Packs
// stay small because reading one record reads its whole pack.
const (
	packRecords = 48
	packBytes   = 16 << 10
)

// Each record in a pack is its key, owner, time of use in Unix seconds and the
// length of its data, at these offsets, and then the data.
const (
	ownerAt  = 32
	usedAt   = 48
	lengthAt = 56
	dataAt   = 60
)

// A pack holds the columns of one row of the packs table.
type pack struct {
	hashes, owners, records []byte
}

// fill replaces p's contents with as many of entries as fit, and at least one.
func (p *pack) fill(entries []*entry) (n int) {
	*p = pack{p.hashes[:0], p.owners[:0], p.records[:0]}
	for _, e := range entries {
		if n == packRecords || n > 0 && len(p.records)+len(e.Data) > packBytes {
			break
		}
		n++
		p.hashes = binary.LittleEndian.AppendUint64(p.hashes, e.hash)
		if e.Owner != [16]byte{} && !bytes.HasSuffix(p.owners, e.Owner[:]) {
			p.owners = append(p.owners, e.Owner[:]...)
		}
		p.records = append(p.records, e.Key[:]...)
		p.records = append(p.records, e.Owner[:]...)
		p.records = binary.LittleEndian.AppendUint64(p.records, uint64(e.Used.Unix()))
		p.records = binary.LittleEndian.AppendUint32(p.records, uint32(len(e.Data)))
		p.records = append(p.records, e.Data...)
	}
	return n
}

var errDamaged = errors.New("a pack of records is damaged")

// cut splits the first record of a pack from the rest.
func cut(records []byte) (first, rest []byte, err error) {
	if len(records) < dataAt {
		return nil, nil, errDamaged
	}
	end := dataAt + int64(binary.LittleEndian.Uint32(records[lengthAt:]))
	if end > int64(len(records)) {
		return nil, nil, errDamaged
	}
	return records[:end], records[end:], nil
}

// decode returns a copy of a record that cut found.
func decode(record []byte) *entry {
	key := memory.Key(record)
	return &entry{hash: hashOf(&key), Record: memory.Record{
		Key:   key,
		Owner: [16]byte(record[ownerAt:]),
		Used:  time.Unix(int64(binary.LittleEndian.Uint64(record[usedAt:])), 0),
		Data:  bytes.Clone(record[dataAt:]),
	}}
}

// unpack returns a copy of the record for key, or nil if records has none.
func unpack(records []byte, key memory.Key) (*entry, error) {
	for len(records) > 0 {
		first, rest, err := cut(records)
		if err != nil {
			return nil, err
		}
		if memory.Key(first) == key {
			return decode(first), nil
		}
		records = rest
	}
	return nil, nil
}
