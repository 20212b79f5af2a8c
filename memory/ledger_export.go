package memory

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/preface/preface/inject"
)

// exported is an entry as JSON. The bytes of keys and chains are in hex.
type exported struct {
	Key  inject.Keys `json:"key"`
	Used time.Time   `json:"used"`
	inject.Entry
	Summary bool        `json:"summary,omitzero"`
	Chain   inject.Keys `json:"chain,omitzero"`
	Stored  bool        `json:"stored,omitzero"`
	Seen    inject.Seen `json:"seen,omitzero"`
	Erased  int         `json:"erased,omitzero"`
}

// Export returns u's pins, notes and summaries as a JSON array, oldest first, or nil if there are none.
func (l *Ledger) Export(ctx context.Context, u User) (json.RawMessage, error) {
	records, err := l.store.Owned(ctx, u.Owner())
	if err != nil {
		return nil, err
	}
	slices.SortFunc(records, func(a, b Record) int {
		if order := a.Used.Compare(b.Used); order != 0 {
			return order
		}
		return bytes.Compare(a.Key[:], b.Key[:])
	})
	var all []exported
	holdsText := false
	for _, r := range records {
		e, err := decodeEntry(r)
		if err != nil {
			return nil, err
		}
		x := exported{Key: inject.Keys(r.Key[:]), Used: r.Used.UTC(), Entry: e.Entry, Summary: e.summary, Stored: e.stored, Seen: e.seen, Erased: e.erased}
		if e.chain != (inject.Chain{}) {
			x.Chain = inject.Keys(e.chain[:])
		}
		if holdsText = holdsText || e.holdsText(); !e.Empty() {
			all = append(all, x)
		}
	}
	if !holdsText {
		return nil, nil
	}
	return json.Marshal(all)
}

// Import files what Export returned for u. It replaces no entry.
func (l *Ledger) Import(ctx context.Context, u User, data json.RawMessage) error {
	var all []exported
	if err := json.Unmarshal(data, &all); err != nil {
		return fmt.Errorf("the ledger is not as an export has it: %w", err)
	}
	records := make([]Record, len(all))
	for i, x := range all {
		e := entry{Entry: x.Entry, summary: x.Summary, stored: x.Stored, seen: x.Seen, erased: x.Erased}
		r := Record{Owner: u.Owner()}
		if len(x.Key) != len(r.Key) || x.Chain != "" && len(x.Chain) != len(e.chain) {
			return fmt.Errorf("ledger[%d]: the key or the chain has the wrong length", i)
		}
		copy(r.Key[:], x.Key)
		copy(e.chain[:], x.Chain)
		r.Data = e.encode()
		records[i] = r
	}
	for _, r := range records {
		if _, err := l.store.PutIf(ctx, r, nil); err != nil {
			return err
		}
	}
	return nil
}
