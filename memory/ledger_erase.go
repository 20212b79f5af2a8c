package memory

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/preface/preface/inject"
)

// Follow tells the Ledger where episodes are kept, so that retention erases
// only the copies of those that have gone. Call it before any other method.
func (l *Ledger) Follow(v Vault) { l.vault = v }

// AfterErase has f called at the end of each Erase, for copies that are kept elsewhere.
func (l *Ledger) AfterErase(f func(User)) { l.afterErase.Store(&f) }

// An eraser says what is to go from an entry.
type eraser struct {
	// all takes every text: tasks, extras and variables too.
	all bool
	// summaries takes what a model wrote, which may repeat anything that it was shown.
	summaries     bool
	fact, episode func(inject.Keys) bool
}

var everything = eraser{all: true, summaries: true, fact: anyKey, episode: anyKey}

func anyKey(inject.Keys) bool { return true }

func among(names []string) func(inject.Keys) bool {
	keys := make(map[inject.Keys]bool, len(names))
	for _, name := range names {
		keys[inject.KeyOf(name)] = true
	}
	return func(key inject.Keys) bool { return keys[key] }
}

// Erase removes the copies of what has gone from u's memory. The next request
// of each conversation that had one reports the break as forgotten.
//
// A request in flight may hold copies too. It looks at the user's mark before
// it reads and after it writes: if the mark has changed it erases what it
// wrote, and if not, its write came before the second pass here.
func (l *Ledger) Erase(ctx context.Context, u User, e Erasure) error {
	if f := l.afterErase.Load(); f != nil {
		defer (*f)(u)
	}
	x, err := l.eraserOf(ctx, u, e)
	if err != nil {
		return err
	}
	owner := u.Owner()
	if err := l.store.Scrub(ctx, owner, x.edit); err != nil {
		return err
	}
	if err := l.store.Put(ctx, Record{Key: markKey(owner), Data: []byte(rand.Text())}); err != nil {
		return err
	}
	records, err := l.store.Owned(ctx, owner)
	if err != nil || !slices.ContainsFunc(records, func(r Record) bool { return !bytes.Equal(x.edit(r), r.Data) }) {
		return err
	}
	return l.store.Scrub(ctx, owner, x.edit)
}

func (l *Ledger) eraserOf(ctx context.Context, u User, e Erasure) (*eraser, error) {
	if e.All {
		return &everything, nil
	}
	x := &eraser{summaries: len(e.ProfileKeys)+len(e.EpisodeIDs) > 0, fact: among(e.ProfileKeys), episode: among(e.EpisodeIDs)}
	if !e.Aged {
		return x, nil
	}
	var ids []string
	if l.vault != nil {
		left, err := l.vault.Episodes(ctx, u, 0)
		if err != nil {
			return nil, fmt.Errorf("read the episodes that are left: %w", err)
		}
		for _, episode := range left {
			ids = append(ids, episode.ID)
		}
	}
	lives := among(ids)
	x.episode = func(key inject.Keys) bool { return !lives(key) }
	return x, nil
}

// edit returns what is left of a record, or nil. Nobody knows what one that cannot be read holds.
func (x *eraser) edit(r Record) []byte {
	e, err := decodeEntry(r)
	if err != nil || e.summary && x.summaries {
		return nil
	}
	e.erase(x)
	return e.encode()
}

// erase changes e, but nothing that it points to.
func (e *entry) erase(x *eraser) {
	changed := false
	if e.Pin != nil {
		p := *e.Pin
		p.Profile, p.ProfileKeys = p.ProfileKeys.Without(p.Profile, x.fact)
		p.Episodes, p.EpisodeKeys = p.EpisodeKeys.Without(p.Episodes, x.episode)
		if x.summaries {
			p.Digest, p.Cut = "", 0
		}
		if x.all {
			p.Task, p.Told, p.Summary, p.Vars = "", "", "", nil
		}
		changed, e.Pin = !p.Equal(e.Pin), &p
	}
	e.Notes = slices.Clone(e.Notes)
	for i := range e.Notes {
		n := &e.Notes[i]
		var kept []inject.Piece
		for _, p := range n.Pieces {
			was := p.Text
			switch {
			case x.all:
				continue
			case p.Source == inject.NewProfile:
				p.Text, p.Keys = p.Keys.Without(p.Text, x.fact)
			case p.Source == inject.Recalled:
				p.Text, p.Keys = p.Keys.Without(p.Text, x.episode)
			}
			if p.Text != "" || was == "" {
				kept = append(kept, p)
			}
		}
		changed, n.Pieces = changed || !slices.Equal(kept, n.Pieces), kept
	}
	if x.all {
		e.seen, e.epoch = inject.Seen{}, 0
	}
	if changed {
		e.erased++
	}
}

// holdsText reports whether there is anything in e to erase.
func (e *entry) holdsText() bool {
	p := e.Pin
	return p != nil && len(p.Task)+len(p.Told)+len(p.Profile)+len(p.Episodes)+len(p.Summary)+len(p.Digest)+len(p.Vars) > 0 ||
		slices.ContainsFunc(e.Notes, func(n inject.Note) bool { return len(n.Pieces) > 0 })
}

// markKey is where a user's mark is: random bytes that change with each erasure.
func markKey(owner [16]byte) (k Key) {
	mixed := digest(owner[:], "erasure")
	copy(k[16:], mixed[:])
	return k
}

// erasureMark returns the owner's mark, which is nil only with an error.
func (l *Ledger) erasureMark(ctx context.Context, owner [16]byte) ([]byte, error) {
	records, err := l.store.Get(ctx, []Key{markKey(owner)})
	if err != nil {
		return nil, wrapRead(err)
	} else if len(records) == 0 {
		return []byte{}, nil
	}
	return records[0].Data, nil
}

// erasedSince reports whether the user has had something erased since the visit began.
func (v *Visit) erasedSince(ctx context.Context) (bool, error) {
	mark, err := v.ledger.erasureMark(ctx, v.owner)
	return err == nil && !bytes.Equal(mark, v.erasure), err
}

// retractLimit bounds retract, which must not give up with its request.
const retractLimit = 10 * time.Second

// retract erases what was written just as an erasure went by.
func (l *Ledger) retract(ctx context.Context, owner [16]byte, written map[Key]bool) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), retractLimit)
	defer cancel()
	return l.store.Scrub(ctx, owner, func(r Record) []byte {
		if written[r.Key] {
			return everything.edit(r)
		}
		return r.Data
	})
}
