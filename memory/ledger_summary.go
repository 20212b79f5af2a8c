package memory

import (
	"context"
	"fmt"
	"time"

	"github.com/preface/preface/inject"
)

// SummaryKey is where the caller's summary for a cut is filed.
func (v *Visit) SummaryKey(cut *inject.Cut) Key {
	return v.key(inject.ChainOf("summary", string(cut.Key[:])))
}

// Summaries returns those that have been written, by their SummaryKey.
func (v *Visit) Summaries(ctx context.Context, cuts []inject.Cut) (map[Key]string, error) {
	keys := make([]Key, len(cuts))
	for i := range cuts {
		keys[i] = v.SummaryKey(&cuts[i])
	}
	records, err := v.ledger.store.Get(ctx, keys)
	found := map[Key]string{}
	for _, r := range records {
		if e, _ := decodeEntry(r); e.summary && e.Pin != nil && e.Pin.Digest != "" {
			found[r.Key] = e.Pin.Digest
		}
	}
	return found, wrapRead(err)
}

// PutSummary files a summary of the visit's messages. It may be called long
// after Record, and keeps no text if the user has had something erased since Find.
func (v *Visit) PutSummary(ctx context.Context, key Key, summary string) error {
	later := &Visit{ledger: v.ledger, owner: v.owner, erasure: v.erasure, now: time.Now()}
	e := entry{Entry: inject.Entry{Pin: &inject.Pin{Digest: summary}}, summary: true}
	if err := later.fileAll(ctx, []filing{{key, e, true}}); err != nil {
		return fmt.Errorf("write the ledger: %w", err)
	}
	return nil
}
