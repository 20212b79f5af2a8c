package memory

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
)

// A snapshot carries hashes of recent requests across a restart. Turns that add
// nothing are not written as they happen, so it is the only record of them.
// It is a cache: one that a later release cannot decode is dropped.
type snapshot struct {
	Threads         []*thread
	Links           []link // oldest first
	Quiet, Prefixes []uint64
}

type link struct {
	Key    uint64
	Thread int
}

func (l *Ledger) save() error {
	s := snapshot{Quiet: l.quiet.all(), Prefixes: l.prefixes.all()}
	l.threads.mu.Lock()
	index := map[*thread]int{}
	for _, generation := range [...]map[uint64][]*thread{l.threads.old, l.threads.recent} {
		for key := range generation {
			for _, live := range l.threads.get(key) {
				if _, ok := index[live]; !ok {
					index[live], s.Threads = len(s.Threads), append(s.Threads, new(*live))
				}
				s.Links = append(s.Links, link{key, index[live]})
			}
		}
	}
	l.threads.mu.Unlock()
	if len(s.Links) == 0 {
		return nil
	}

	var b bytes.Buffer
	err := gob.NewEncoder(&b).Encode(s)
	if err == nil {
		err = l.store.PutSnapshot(context.Background(), b.Bytes())
	}
	if err != nil && !errors.Is(err, ErrClosed) {
		return fmt.Errorf("save recent requests' hashes: %w", err)
	}
	return nil
}

func (l *Ledger) restore() {
	var s snapshot
	if data, err := l.store.Snapshot(context.Background()); err != nil || gob.NewDecoder(bytes.NewReader(data)).Decode(&s) != nil {
		return
	}
	for _, sum := range s.Quiet {
		l.quiet.add(sum)
	}
	for _, sum := range s.Prefixes {
		l.prefixes.add(sum)
	}
	counted := make([]bool, len(s.Threads))
	for _, link := range s.Links {
		if link.Thread < 0 || link.Thread >= len(s.Threads) || s.Threads[link.Thread].Trace == nil {
			continue
		}
		live, size := s.Threads[link.Thread], 0
		if !counted[link.Thread] {
			counted[link.Thread], size = true, live.Trace.Size()
		}
		l.threads.add(link.Key, live, size)
	}
}
