package memory

import (
	"context"
	"errors"
	"time"
)

var (
	// ErrNotFound reports that a store has no such prompt version.
	ErrNotFound = errors.New("not in the store")
	// ErrClosed reports a call on a store that has been closed.
	ErrClosed = errors.New("the store is closed")
)

// A Key names a record. Its first half is a scope that many keys share; its
// second half must be well mixed, as a hash is.
type Key [32]byte

// A Record is one stored value.
type Record struct {
	Key Key
	// Owner identifies the user whose data this is. It is zero without a user.
	Owner [16]byte
	// Data is opaque to the store. Nobody may change it once it has been put.
	Data []byte
	// Used is when the record was last written or refreshed, to the second.
	// A store may let a day of reads pass between refreshes. Put reads the
	// zero time as now.
	Used time.Time
}

// A Store keeps records and prompt versions. It may drop those that go unused,
// or the least recently used when it is full. Its methods are safe for
// concurrent use, and the bytes they return must not be changed.
type Store interface {
	// Get returns the live records among keys, in any order, as they were
	// before this call. Reading counts as use.
	Get(ctx context.Context, keys []Key) ([]Record, error)
	// Put adds or replaces a record, which is readable as soon as Put returns.
	// It takes ownership of r.Data.
	Put(ctx context.Context, r Record) error
	// PutIf is Put, but only if the key's Data is still old; an absent record
	// counts as empty. It is atomic among those that Shared says can see it.
	PutIf(ctx context.Context, r Record, old []byte) (bool, error)

	// Owned returns an owner's live records, in any order, without using them.
	// The zero owner has none.
	Owned(ctx context.Context, owner [16]byte) ([]Record, error)
	// Scrub replaces the Data of each of an owner's records with what edit
	// returns, or deletes the record if that is nil. It is durable, and leaves
	// the old bytes in no cache, queue or file of preface's. edit may be called
	// again for a record, and must not use the store. A write of the owner's
	// that overlaps the call may be lost.
	Scrub(ctx context.Context, owner [16]byte, edit func(Record) []byte) error
	// Shared reports whether other replicas use the store, and can read a
	// record as soon as Put returns. Calls then cross the network.
	Shared() bool

	// Version returns a prompt version's source, or ErrNotFound. Reading
	// counts as use.
	Version(ctx context.Context, id string) ([]byte, error)
	// PutVersion saves a prompt version's source, which id must determine.
	// Repeating it is cheap and counts as use.
	PutVersion(ctx context.Context, id string, source []byte) error

	// Snapshot removes and returns what PutSnapshot last saved, or nil.
	Snapshot(ctx context.Context) ([]byte, error)
	// PutSnapshot saves one blob for the next process, replacing any other.
	PutSnapshot(ctx context.Context, data []byte) error

	// Close writes everything pending. It may be repeated; any other call
	// after it returns ErrClosed.
	Close() error
}
