package memory

import (
	"bytes"
	"context"
	"sync"
	"time"
)

// NewVolatile returns a Store that lives in memory and drops nothing. It suits
// a job with an end, such as analysing a log, rather than a server.
func NewVolatile() Store {
	return &volatile{records: map[Key]Record{}, versions: map[string][]byte{}}
}

type volatile struct {
	mu       sync.Mutex
	records  map[Key]Record
	versions map[string][]byte
	snapshot []byte
	closed   bool
}

// do runs f under the lock, unless the store is closed.
func (v *volatile) do(f func()) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.closed {
		return ErrClosed
	}
	f()
	return nil
}

func (v *volatile) Get(_ context.Context, keys []Key) (found []Record, err error) {
	err = v.do(func() {
		for _, key := range keys {
			if r, ok := v.records[key]; ok {
				found = append(found, r)
			}
		}
	})
	return found, err
}

func (v *volatile) Put(_ context.Context, r Record) error {
	return v.do(func() { v.putLocked(r) })
}

func (v *volatile) putLocked(r Record) {
	if r.Used.IsZero() {
		r.Used = time.Now()
	}
	r.Used = r.Used.Truncate(time.Second)
	v.records[r.Key] = r
}

func (v *volatile) PutIf(_ context.Context, r Record, old []byte) (put bool, err error) {
	err = v.do(func() {
		if put = bytes.Equal(v.records[r.Key].Data, old); put {
			v.putLocked(r)
		}
	})
	return put, err
}

func (v *volatile) ownedLocked(owner [16]byte) (found []Record) {
	for _, r := range v.records {
		if r.Owner == owner && owner != [16]byte{} {
			found = append(found, r)
		}
	}
	return found
}

func (v *volatile) Owned(_ context.Context, owner [16]byte) (found []Record, err error) {
	err = v.do(func() { found = v.ownedLocked(owner) })
	return found, err
}

func (v *volatile) Scrub(_ context.Context, owner [16]byte, edit func(Record) []byte) error {
	return v.do(func() {
		for _, r := range v.ownedLocked(owner) {
			if r.Data = edit(r); r.Data == nil {
				delete(v.records, r.Key)
			} else {
				v.records[r.Key] = r
			}
		}
	})
}

func (v *volatile) Shared() bool { return false }

func (v *volatile) Version(_ context.Context, id string) (source []byte, err error) {
	var ok bool
	if err = v.do(func() { source, ok = v.versions[id] }); err == nil && !ok {
		err = ErrNotFound
	}
	return source, err
}

func (v *volatile) PutVersion(_ context.Context, id string, source []byte) error {
	return v.do(func() {
		if _, ok := v.versions[id]; !ok {
			v.versions[id] = bytes.Clone(source)
		}
	})
}

func (v *volatile) Snapshot(context.Context) (data []byte, err error) {
	err = v.do(func() { data, v.snapshot = v.snapshot, nil })
	return data, err
}

func (v *volatile) PutSnapshot(_ context.Context, data []byte) error {
	return v.do(func() { v.snapshot = bytes.Clone(data) })
}

func (v *volatile) Close() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.closed = true
	return nil
}
