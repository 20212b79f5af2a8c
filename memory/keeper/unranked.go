package keeper

import (
	"context"

	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/recall"
)

// all takes the place of a search in a Keeper that is Unranked.
func (k *Keeper) all(ctx context.Context, u memory.User, skip func(id string) bool) (hits []recall.Hit, err error) {
	episodes, err := k.vault.Episodes(ctx, u, 0)
	for _, e := range episodes {
		if skip == nil || !skip(e.ID) {
			hits = append(hits, recall.Hit{Episode: e})
		}
	}
	return hits, err
}
