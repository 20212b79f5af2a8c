package memory

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/preface/preface/inject"
)

// A filing is an entry on its way to the store.
type filing struct {
	key Key
	entry
	// laterWins lets it replace a different entry.
	laterWins bool
}

// Record files what turn added under each chain that the client's next request
// may have. id is the provider's id for the reply. Call Judge first.
func (v *Visit) Record(ctx context.Context, turn *inject.Turn, id string, chains []inject.Chain) error {
	l := v.ledger
	filings := make([]filing, 0, 3)
	keys := v.keys[:0]
	for _, chain := range chains {
		keys = append(keys, v.key(chain))
		filings = append(filings, filing{v.key(chain), entry{Entry: turn.Entry, epoch: v.epoch}, v.named})
	}

	pinned := entry{Entry: inject.Entry{Pin: turn.Current}}
	if v.latest != nil && turn.Pin != nil {
		filings = append(filings, filing{*v.latest, pinned, true})
	}
	if turn.Named {
		id = turn.Continues
	} else if len(chains) > 0 {
		pinned.chain = chains[0]
	}
	if pinned.stored, pinned.seen = turn.Stored, turn.Seen; id != "" && (turn.Kept || turn.Named) {
		keys = append(keys, v.key(continuation(id)))
		// An id that two replies share, as some servers' do, says nothing of whose it is.
		filings = append(filings, filing{keys[len(keys)-1], pinned, v.named || turn.Named})
	}
	l.threads.advance(v.from, v.trace, v.now, keys)
	if v.unsafe {
		v.refuse(filings)
		return nil
	}
	// The version goes first, so that no entry names one that is missing.
	if err := errors.Join(l.store.PutVersion(ctx, turn.Prompt.Version(), turn.Prompt.Source()), v.fileAll(ctx, filings)); err != nil {
		return fmt.Errorf("write the ledger: %w", err)
	}
	return nil
}

func (v *Visit) refuse(filings []filing) {
	for i := range filings {
		v.ledger.quiet.add(refused(filings[i].key.sum()))
	}
}

// fileAll writes filings. If the user had something erased while the request
// was in flight, it may be among them, so they keep no text at all.
func (v *Visit) fileAll(ctx context.Context, filings []filing) error {
	guarded := false
	for i := range filings {
		guarded = guarded || v.erasure != nil && filings[i].holdsText()
	}
	if guarded {
		stale, err := v.erasedSince(ctx)
		if err != nil {
			v.refuse(filings)
			return err
		}
		for i := 0; stale && i < len(filings); i++ {
			filings[i].erase(&everything)
		}
		guarded = !stale
	}
	var err error
	for i := range filings {
		err = errors.Join(err, v.file(ctx, &filings[i]))
	}
	if !guarded {
		return err
	}
	stale, lateErr := v.erasedSince(ctx)
	if stale {
		written := map[Key]bool{}
		for i := range filings {
			written[filings[i].key] = true
		}
		lateErr = v.ledger.retract(ctx, v.owner, written)
	}
	return errors.Join(err, lateErr)
}

// maxRaces is how often a write may lose to another replica's.
const maxRaces = 4

var errContended = errors.New("other replicas keep writing the same entry")

// file stores f, unless that would change nothing.
func (v *Visit) file(ctx context.Context, f *filing) (err error) {
	l := v.ledger
	if !l.shared {
		lock := &l.writing[int(f.key[len(f.key)-1])%len(l.writing)]
		lock.Lock()
		defer lock.Unlock()
	}
	defer func() {
		if err != nil {
			l.quiet.add(refused(f.key.sum()))
		}
	}()
	for attempt := range maxRaces {
		var old entry
		// Most keys are new, so across the network it pays to write first.
		if !l.shared || attempt > 0 {
			if old, err = l.read(ctx, f.key); errors.Is(err, errUnreadable) {
				old.ambiguous = true
			} else if err != nil {
				return err
			}
		}
		// Only the store can tell another replica that a turn added nothing.
		if !l.shared && old.data == nil && f.Empty() && f.epoch == 0 && f.erased == 0 {
			l.quiet.add(f.key.sum())
			return nil
		}
		r := Record{Key: f.key, Owner: v.owner, Data: l.settle(f, &old), Used: v.now}
		if bytes.Equal(r.Data, old.data) {
			return nil
		} else if !l.shared {
			return l.store.Put(ctx, r)
		}
		if put, err := l.store.PutIf(ctx, r, old.data); put || err != nil {
			return err
		}
	}
	return errContended
}

// settle returns what to store when f meets old. f replaces another entry if
// laterWins or if only their clocks differ. Otherwise nobody can tell whose a
// later request is, and both miss.
func (l *Ledger) settle(f *filing, old *entry) []byte {
	differs := old.ambiguous || !f.SameButForClocks(&old.Entry) || f.stored != old.stored
	if !f.laterWins && (old.data != nil && differs || l.unwritten(f.key)) {
		return (&entry{ambiguous: true}).encode()
	}
	return f.encode()
}

// refused tells, in the quiet table, an entry that the store refused from one that was not needed.
func refused(sum uint64) uint64 { return sum ^ 1 }

// unwritten reports whether this process relayed a reply under key that the store knows nothing of.
func (l *Ledger) unwritten(key Key) bool {
	sum := key.sum()
	return l.quiet.has(sum) || l.quiet.has(refused(sum))
}
