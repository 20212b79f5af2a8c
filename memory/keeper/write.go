package keeper

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/preface/preface/memory"
)

// SetProfile adds or replaces facts.
func (k *Keeper) SetProfile(ctx context.Context, u memory.User, facts ...memory.Fact) error {
	if err := k.admitFacts(ctx, u, facts); err != nil {
		return err
	}
	return k.storeFacts(ctx, u, memory.AnyEpoch, facts)
}

func (k *Keeper) admitFacts(ctx context.Context, u memory.User, facts memory.Profile) error {
	for _, f := range facts {
		if err := checkFact(f); err != nil {
			return err
		}
	}
	head, err := k.head(ctx, u)
	if err != nil {
		return err
	}
	if len(facts) > MaxFacts || len(merge(slices.Clone(facts), head.Profile)) > max(MaxFacts, len(head.Profile)) {
		return errTooManyFacts
	}
	return nil
}

func (k *Keeper) storeFacts(ctx context.Context, u memory.User, epoch int64, facts memory.Profile) error {
	for _, f := range facts {
		if err := k.vault.SetProfile(ctx, u, epoch, f.Key, f.Value); err != nil {
			return fmt.Errorf("write the profile: %w", err)
		}
	}
	return nil
}

// AddEpisodes stores all of episodes or none, and returns their IDs. One with
// no ID gets a hash of its content, so that sending it again stores it once.
// One with no time is dated now.
func (k *Keeper) AddEpisodes(ctx context.Context, u memory.User, episodes []memory.Episode) (ids []string, err error) {
	if err := checkEpisodes(episodes); err != nil {
		return nil, err
	}
	episodes, now := slices.Clone(episodes), time.Now().UTC().Truncate(time.Second)
	ids = make([]string, len(episodes))
	for i := range episodes {
		e := &episodes[i]
		if e.ID == "" {
			e.ID = hashID(e.Text, e.Time.UTC().Format(time.RFC3339Nano), e.Conversation, e.Speaker)
		}
		if e.Time.IsZero() {
			e.Time = now
		}
		ids[i] = e.ID
	}
	return ids, k.storeEpisodes(ctx, u, memory.AnyEpoch, episodes)
}

func (k *Keeper) storeEpisodes(ctx context.Context, u memory.User, epoch int64, episodes memory.Episodes) error {
	head, err := k.head(ctx, u)
	if err != nil || len(episodes) == 0 {
		return err
	}
	// Seq counts replaced episodes too, so it only says when counting is worth it.
	if head.Seq+int64(len(episodes)) > MaxEpisodes {
		index, err := k.indexes.current(ctx, u, head)
		if err != nil {
			return fmt.Errorf("count the episodes: %w", err)
		}
		if index.len()+len(episodes) > MaxEpisodes {
			return tooLarge("a user has at most %d episodes; delete some, or set memory.retention", MaxEpisodes)
		}
	}
	if err := k.vault.AddEpisodes(ctx, u, epoch, episodes); err != nil {
		return fmt.Errorf("write the episodes: %w", err)
	}
	wake(k.unembedded)
	return nil
}

func hashID(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:10])
}

// DeleteProfile removes one fact and its copies.
func (k *Keeper) DeleteProfile(ctx context.Context, u memory.User, key string) (found bool, err error) {
	return k.erase(ctx, u, memory.Erasure{ProfileKeys: []string{key}}, func(ctx context.Context) (bool, error) {
		return k.vault.DeleteProfile(ctx, u, key)
	})
}

// DeleteEpisode removes one episode and its copies.
func (k *Keeper) DeleteEpisode(ctx context.Context, u memory.User, id string) (found bool, err error) {
	return k.erase(ctx, u, memory.Erasure{EpisodeIDs: []string{id}}, func(ctx context.Context) (bool, error) {
		return k.vault.DeleteEpisode(ctx, u, id)
	})
}

// Forget removes everything that is held on u.
func (k *Keeper) Forget(ctx context.Context, u memory.User) error {
	_, err := k.erase(ctx, u, memory.Erasure{All: true}, func(ctx context.Context) (bool, error) {
		return true, k.vault.Forget(ctx, u)
	})
	return err
}

// erase removes the original and then the copies, even if the caller leaves
// meanwhile. It looks for copies of what is not found too, so that repeating a
// delete that failed half way finishes it.
func (k *Keeper) erase(ctx context.Context, u memory.User, e memory.Erasure, remove func(context.Context) (bool, error)) (bool, error) {
	if err := checkUser(u); err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), backgroundLimit)
	defer cancel()
	found, err := remove(ctx)
	if found || err != nil {
		k.indexes.drop(u)
	}
	if err != nil {
		return false, fmt.Errorf("delete: %w", err)
	}
	if err := k.ledger.Erase(ctx, u, e); err != nil {
		return found, fmt.Errorf("erase the copies in conversations, which repeating the delete will do: %w", err)
	}
	return found, nil
}
