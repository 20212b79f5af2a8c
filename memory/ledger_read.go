package memory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/preface/preface/inject"
)

// A Visit is one request's dealings with the Ledger: Find, Judge, then Record.
type Visit struct {
	inject.History

	ledger *Ledger
	scope  [16]byte
	owner  [16]byte
	named  bool
	// latest is where the conversation id's latest pin is, if there is an id.
	latest *Key
	// tenant keeps the statistics of routes and tenants apart.
	tenant uint64
	now    time.Time
	// erasure is the owner's mark from before anything was read. blind is set if a read failed.
	erasure []byte
	blind   bool
	// unsafe is set if nothing may be written for the request.
	unsafe bool
	// epoch is the entry's of that name: the last one read, from the reply at epochAt, and then the one to write.
	epoch   int64
	epochAt int

	// candidates are the conversations that this request may continue, oldest
	// first, and from is the one that it does.
	candidates []threadState
	from       threadState
	trace      *inject.Trace

	// keys is room for a short conversation's, so that they need no allocation.
	keys [8]Key
}

func (v *Visit) key(chain inject.Chain) (k Key) {
	copy(k[:], v.scope[:])
	copy(k[16:], chain[:])
	return k
}

func continuation(id string) inject.Chain { return inject.ChainOf("continues", id) }

// Find looks up the conversation of req, and starts v with it. If the store
// fails, v is still good to use, and knows less.
func (l *Ledger) Find(ctx context.Context, v *Visit, c *Caller, req *inject.Request, current *inject.Prompt, now time.Time) error {
	*v = Visit{
		ledger: l, scope: c.scope(req.API), owner: c.owner(), named: c.named(), now: now,
		tenant: xxh3.HashStringSeed(c.Tenant, xxh3.HashString(c.Route)),
	}
	if c.Conversation != "" {
		v.latest = new(v.key(c.latestPin()))
	}
	if c.User != "" {
		var err error
		if v.erasure, err = l.erasureMark(ctx, v.owner); err != nil {
			// The rest would fail too, and what was read without the mark could not be written safely.
			req.Replies(inject.Chain{})
			v.blind = true
			return err
		}
	}
	start, err := v.findContinued(ctx, req.Continues)
	err = errors.Join(err, v.findEntries(ctx, req.Replies(start)))
	if v.Pin == nil && v.latest != nil && req.HasHistory() {
		latest, latestErr := l.read(ctx, *v.latest)
		v.Pin, v.Borrowed, err = latest.Pin, latest.Pin != nil, errors.Join(err, latestErr)
	}
	if v.Pin != nil && v.Pin.Version != current.Version() {
		var promptErr error
		v.Prompt, promptErr = l.prompt(ctx, v.Pin.Version)
		err = errors.Join(err, promptErr)
	}
	for _, t := range v.candidates {
		v.Idle = min(v.Idle, now.Sub(t.At))
		v.RolledOut = v.RolledOut || t.Trace.Version == current.Version()
	}
	// Damage is for good, so the conversation must get on without that entry.
	v.blind = err != nil && !errors.Is(err, errUnreadable)
	return err
}

// read returns the entry under key, which is zero if there is none.
func (l *Ledger) read(ctx context.Context, key Key) (entry, error) {
	records, err := l.store.Get(ctx, []Key{key})
	if err != nil || len(records) == 0 {
		return entry{}, wrapRead(err)
	}
	return decodeEntry(records[0])
}

func wrapRead(err error) error {
	if err != nil {
		return fmt.Errorf("read the ledger: %w", err)
	}
	return nil
}

// findContinued looks up history that the provider holds, and returns the chain at its end.
func (v *Visit) findContinued(ctx context.Context, id string) (inject.Chain, error) {
	if id == "" {
		return inject.Chain{}, nil
	}
	key := v.key(continuation(id))
	e, err := v.ledger.read(ctx, key)
	if e.Pin != nil {
		v.Pin, v.Continued, v.Stored, v.Idle = e.Pin, true, e.stored, v.now.Sub(e.used)
		v.Seen, v.Erasures = e.seen, e.Pin.Erasures+e.erased
		v.candidates = v.ledger.threads.find([]Key{key})
	}
	if e.chain == (inject.Chain{}) {
		return continuation(id), err
	}
	return e.chain, err
}

// findEntries reads the entry of each reply. They stand alone, so one that is lost costs only its own note.
func (v *Visit) findEntries(ctx context.Context, replies []inject.Chain) error {
	if len(replies) == 0 {
		return nil
	}
	keys := slices.Grow(v.keys[:0], len(replies))
	for _, chain := range replies {
		keys = append(keys, v.key(chain))
	}
	records, err := v.ledger.store.Get(ctx, keys)
	if err != nil || len(records) == 0 {
		v.Unrecorded = v.ledger.quiet.has(refused(keys[len(keys)-1].sum()))
		return wrapRead(err)
	}
	byKey := make(map[Key]*Record, len(records))
	for i := range records {
		byKey[records[i].Key] = &records[i]
	}

	v.Entries = make([]inject.Entry, len(keys))
	lastFound := -1
	for i, key := range keys {
		record := byKey[key]
		if record == nil {
			continue
		}
		e, decodeErr := decodeEntry(*record)
		if decodeErr != nil {
			err = decodeErr
		}
		if lastFound = i; decodeErr != nil || e.ambiguous || !v.named && v.ledger.unwritten(key) {
			continue
		}
		v.Entries[i], v.Relayed, v.Idle = e.Entry, i+1, v.now.Sub(e.used)
		if v.Erasures += e.erased; e.Pin != nil {
			v.Pin = e.Pin
		}
		if e.epoch != 0 {
			v.epoch, v.epochAt = e.epoch, i
		}
	}
	for i, key := range slices.Backward(keys) {
		if i <= lastFound {
			break
		}
		if v.ledger.quiet.has(key.sum()) {
			v.Relayed = i + 1
			break
		}
	}
	if found := v.ledger.threads.find(keys); found != nil {
		v.candidates = found
		if v.ledger.shared && v.ledger.threads.find(keys[lastFound:]) == nil {
			// Another replica has had a turn since, and has reported what changed in it.
			v.from.ID, v.candidates = found[len(found)-1].ID, nil
		}
	}
	return err
}

// Blind reports whether the store failed to answer Find.
func (v *Visit) Blind() bool { return v.blind }

// LoopEpoch returns the epoch that KeepEpoch was given by the request that got the reply at the given index.
func (v *Visit) LoopEpoch(reply int) (epoch int64, ok bool) {
	return v.epoch - 1, v.epoch != 0 && v.epochAt == reply
}

// KeepEpoch has Record note the user's epoch, for the rest of a tool loop. Call it after Judge.
func (v *Visit) KeepEpoch(epoch int64) { v.epoch = epoch + 1 }

// Judge says how res, the rewrite of req, stands to earlier requests, and counts it among them.
func (v *Visit) Judge(req *inject.Request, res *inject.Result) inject.Prefix {
	v.trace = res.Trace
	p := inject.Prefix{
		Known: true, Running: req.HasHistory() || v.Pin != nil,
		Bytes: res.Sizes[inject.LayerTotal].Bytes, Stable: v.ledger.prefixes.extend(v.tenant, res.Units),
	}
	switch {
	case !p.Running:
	case v.Pin == nil || v.Borrowed:
		p.Break = inject.Break{Cause: inject.CauseLedgerMiss, At: "messages[0]"}
	case len(v.candidates) == 0:
		p.Break = req.Compare(res, nil)
	default:
		p.Break = v.compare(req, res)
	}
	if v.from.Blind && p.Cause != "" && !p.Cause.ClientEdit() {
		p.Cause = inject.CauseLedgerMiss
	}
	// The pin that it could not read still stands, unless this one is written over it.
	v.unsafe = v.blind && (v.erasure == nil && v.owner != [16]byte{} || v.ledger.shared && p.Running && v.Pin == nil)
	v.from.Blind, v.History, v.candidates, v.epoch = v.blind, inject.History{}, nil, 0
	return p
}

// compare looks for a conversation that the request extends. Several can share
// an opening and its reply, and then only one of them is this request's own.
func (v *Visit) compare(req *inject.Request, res *inject.Result) (best inject.Break) {
	for i, t := range slices.Backward(v.candidates) {
		b := req.Compare(res, t.Trace)
		if i == len(v.candidates)-1 || likeness(b.Cause) > likeness(best.Cause) {
			best, v.from = b, t
		}
		if b.Cause == "" {
			break
		}
	}
	if best.Cause.ClientEdit() && len(v.candidates) == maxSharing {
		// Its own may have been crowded out.
		best, v.from = req.Compare(res, nil), threadState{}
	}
	if best.Cause == inject.CauseClientHistory || len(v.candidates) > 1 {
		// It starts a branch, or the thread may be another caller's.
		v.from.live = nil
	}
	return best
}

// likeness ranks the comparisons of a request with several threads. The later
// the client's part of them differs, the more likely the thread is its own.
func likeness(c inject.Cause) int {
	switch c {
	case inject.CauseModel:
		return 0
	case inject.CauseClientTools:
		return 1
	case inject.CauseClientSystem:
		return 2
	case inject.CauseClientHistory:
		return 3
	case "":
		return 5
	}
	return 4
}
