package keeper

import (
	"context"
	"errors"
	"time"

	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/stores/batch"
)

// sweepAll drops idle indexes and aged episodes until the keeper closes.
func (k *Keeper) sweepAll() {
	owed := map[memory.User]bool{} // whose copies are yet to be erased
	for {
		k.indexes.dropIdle(time.Now().Add(-indexIdle))
		wait := 10 * time.Minute
		if retention := k.cfg.Load().Retention; retention > 0 {
			k.warn("cannot delete aged episodes", k.expire(time.Now().Add(-retention), owed))
			wait = min(wait, max(retention/10, time.Second))
		}
		if !k.pause(wait, k.reloaded) {
			return
		}
	}
}

// expire deletes the episodes from before a time, and their copies. The users
// stay in owed until the copies of all have been erased.
func (k *Keeper) expire(before time.Time, owed map[memory.User]bool) error {
	users, err := k.vault.Expire(k.life, before)
	for _, u := range users {
		k.indexes.drop(u)
		owed[u] = true
	}
	// Not cut short by Close: the vault will not name these users again.
	failed := batch.Run(context.Background(), func(all context.Context) error {
		for u := range owed {
			ctx, cancel := context.WithTimeout(all, backgroundLimit)
			err := k.ledger.Erase(ctx, u, memory.Erasure{Aged: true})
			cancel()
			if err != nil {
				return err
			}
		}
		return nil
	})
	if failed == nil {
		clear(owed)
	}
	return errors.Join(err, failed)
}
