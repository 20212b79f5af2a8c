package sqlite

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"maps"

	"github.com/preface/preface/memory"
)

// maxVersionBytes bounds the memory of cached and unsaved prompt versions.
const maxVersionBytes = 16 << 20

// A version is a prompt version in memory. Only saved ever changes.
type version struct {
	id     string
	source []byte
	used   int64 // Unix seconds
	saved  bool
}

func (v *version) size() int { return len(v.id) + len(v.source) + 128 }

// versions holds the prompt versions in use.
type versions struct {
	byID  map[string]*version
	size  int
	dirty int // how many are unsaved
}

// set adds or replaces v, unless unsaved versions have taken all the room.
func (vs *versions) set(v *version) bool {
	if vs.byID == nil {
		vs.byID = map[string]*version{}
	}
	if old := vs.byID[v.id]; old != nil {
		vs.count(old, -1)
	} else if vs.size >= maxVersionBytes {
		maps.DeleteFunc(vs.byID, func(_ string, old *version) bool {
			if old.saved {
				vs.count(old, -1)
			}
			return old.saved
		})
		if vs.size >= maxVersionBytes {
			return false
		}
	}
	vs.byID[v.id] = v
	vs.count(v, 1)
	return true
}

func (vs *versions) count(v *version, sign int) {
	vs.size += sign * v.size()
	if !v.saved {
		vs.dirty += sign
	}
}

func (vs *versions) unsaved() (list []*version) {
	if vs.dirty == 0 {
		return nil
	}
	for _, v := range vs.byID {
		if !v.saved {
			list = append(list, v)
		}
	}
	return list
}

func (vs *versions) markSaved(list []*version) {
	for _, v := range list {
		if vs.byID[v.id] == v {
			v.saved = true
			vs.dirty--
		}
	}
}

// Version implements [memory.Store].
func (s *Store) Version(ctx context.Context, id string) ([]byte, error) {
	now := s.opts.Now().Unix()
	v, err := s.cachedVersion(id)
	if err != nil {
		return nil, err
	}
	if v != nil && now-v.used < s.life.Refresh {
		return v.source, nil
	}
	if v == nil || now-v.used >= s.life.Version {
		v = &version{id: id}
		err := s.reader.QueryRowContext(ctx, `SELECT used, source FROM versions WHERE id = ? AND used > ?`,
			id, now-s.life.Version).Scan(&v.used, &v.source)
		if errors.Is(err, sql.ErrNoRows) {
			return nil, memory.ErrNotFound
		}
		if err != nil {
			return nil, s.failed("read", err)
		}
	}
	next := &version{id: id, source: v.source, used: v.used, saved: true}
	if now-v.used >= s.life.Refresh {
		next.used, next.saved = now, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if current := s.versions.byID[id]; current == nil || current.used < next.used {
		s.versions.set(next) // without room, the use is noted at the next read
	}
	return v.source, nil
}

// PutVersion implements [memory.Store]. The version reaches the disk no later
// than any record put after it.
func (s *Store) PutVersion(_ context.Context, id string, source []byte) error {
	now := s.opts.Now().Unix()
	if v, err := s.cachedVersion(id); err != nil || v != nil && now-v.used < s.life.Refresh {
		return err
	}
	if err := s.admit(source); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return memory.ErrClosed
	}
	if !s.versions.set(&version{id: id, source: bytes.Clone(source), used: now}) {
		return s.failed("write to", errBacklog)
	}
	return nil
}

func (s *Store) cachedVersion(id string) (*version, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.closed {
		return nil, memory.ErrClosed
	}
	return s.versions.byID[id], nil
}

func writeVersions(tx *sql.Tx, list []*version) error {
	for _, v := range list {
		_, err := tx.Exec(`INSERT INTO versions (id, used, source) VALUES (?, ?, ?)
			ON CONFLICT (id) DO UPDATE SET used = max(used, excluded.used)`, v.id, v.used, v.source)
		if err != nil {
			return err
		}
	}
	return nil
}
