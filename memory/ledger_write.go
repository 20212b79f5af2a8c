package memory

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/preface/preface/inject"
)

// Record files what turn added under each chain that the client's next request
// may have. id is the provider's id for the reply. Call Judge first.
func (v *Visit) Record(ctx context.Context, turn *inject.Turn, id string, chains []inject.Chain) error {
	l := v.ledger
	// The version goes first, so that no entry names one that is missing.
	err := l.store.PutVersion(ctx, turn.Prompt.Version(), turn.Prompt.Source())
	keys := make([]Key, 0, len(chains)+1)
	for _, chain := range chains {
		keys = append(keys, v.key(chain))
		err = errors.Join(err, v.file(ctx, v.key(chain), entry{Entry: turn.Entry}, v.named))
	}

	pinned := entry{Entry: inject.Entry{Pin: turn.Current}}
	if v.latest != nil && turn.Pin != nil {
		err = errors.Join(err, v.file(ctx, *v.latest, pinned, true))
	}
	if turn.Named {
		id = turn.Continues
	} else if len(chains) > 0 {
		pinned.chain = chains[0]
	}
	if pinned.stored = turn.Stored; id != "" && (turn.Kept || turn.Named) {
		keys = append(keys, v.key(continuation(id)))
		// An id that two replies share, as some servers' do, says nothing of whose it is.
		err = errors.Join(err, v.file(ctx, keys[len(keys)-1], pinned, v.named || turn.Named))
	}
	l.threads.advance(v.from, v.trace, v.now, keys)
	if err != nil {
		return fmt.Errorf("write the ledger: %w", err)
	}
	return nil
}

// file stores e under key, unless that would change nothing. If another entry
// is there, e replaces it if laterWins or if only their clocks differ.
// Otherwise nobody can tell whose a later request is, and both miss.
func (v *Visit) file(ctx context.Context, key Key, e entry, laterWins bool) (err error) {
	l := v.ledger
	lock := &l.writing[int(key[len(key)-1])%len(l.writing)]
	lock.Lock()
	defer func() {
		if err != nil {
			l.quiet.add(refused(key.sum()))
		}
		lock.Unlock()
	}()

	old, err := l.read(ctx, key)
	if err != nil && !errors.Is(err, errUnreadable) {
		return err
	}
	if old.data == nil && e.Empty() {
		l.quiet.add(key.sum())
		return nil
	}
	differs := old.ambiguous || err != nil || !e.SameButForClocks(&old.Entry) || e.stored != old.stored
	if !laterWins && (old.data != nil && differs || l.unwritten(key)) {
		e = entry{ambiguous: true}
	}
	data := e.encode()
	if bytes.Equal(data, old.data) {
		return nil
	}
	return l.store.Put(ctx, Record{Key: key, Owner: v.owner, Data: data, Used: v.now})
}

// refused tells, in the quiet table, an entry that the store refused from one that was not needed.
func refused(sum uint64) uint64 { return sum ^ 1 }

// unwritten reports whether this process relayed a reply under key that the store knows nothing of.
func (l *Ledger) unwritten(key Key) bool {
	sum := key.sum()
	return l.quiet.has(sum) || l.quiet.has(refused(sum))
}
