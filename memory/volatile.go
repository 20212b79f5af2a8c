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
	if r.Used.IsZero() {
		r.Used = time.Now()
	}
	r.Used = r.Used.Truncate(time.Second)
	return v.do(func() { v.records[r.Key] = r })
}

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
