package keeper

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/preface/preface/config"
	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/recall"
)

// Remembered is what to show for one user turn. The Lines of its profile and
// its episodes together are within the budget.
type Remembered struct {
	Profile  memory.Profile
	Episodes memory.Episodes // best first
	Epoch    int64           // the user's, before anything was read
}

// Look returns u's profile and the episodes that bear on message, leaving out
// those that shown, which may be nil, knows. It gives up when ctx ends.
func (k *Keeper) Look(ctx context.Context, m *config.Memory, u memory.User, message string, shown func(id string) bool, now time.Time) (Remembered, error) {
	head, err := k.head(ctx, u)
	if err != nil {
		return Remembered{}, err
	}
	profile := head.Profile
	if m.ProfileQuery != "" {
		queried, err := k.databases.profile(ctx, m, u)
		if err != nil {
			return Remembered{}, fmt.Errorf("memory.profile_query: %w", err)
		}
		profile = merge(queried, profile)
	}
	profile, room := fitProfile(profile, m.Budget)
	if room == 0 {
		return Remembered{Profile: profile, Epoch: head.Epoch}, nil
	}
	hits, err := k.search(ctx, u, head, recall.Query{Text: message, K: m.Recall, Now: now, Skip: shown})
	if err != nil {
		return Remembered{}, err
	}
	return Remembered{profile, fitEpisodes(hits, room), head.Epoch}, nil
}

// Recall returns up to n of u's episodes that bear on text, best first and whole.
func (k *Keeper) Recall(ctx context.Context, u memory.User, text string, n int) ([]recall.Hit, error) {
	head, err := k.head(ctx, u)
	if err != nil {
		return nil, err
	}
	return k.search(ctx, u, head, recall.Query{Text: text, K: n, Now: time.Now()})
}

// Profile returns u's stored profile.
func (k *Keeper) Profile(ctx context.Context, u memory.User) (memory.Profile, error) {
	head, err := k.head(ctx, u)
	return head.Profile, err
}

func (k *Keeper) head(ctx context.Context, u memory.User) (memory.Head, error) {
	if err := checkUser(u); err != nil {
		return memory.Head{}, err
	}
	head, err := k.vault.Head(ctx, u)
	if err != nil {
		return head, fmt.Errorf("read the profile: %w", err)
	}
	return head, nil
}

func (k *Keeper) search(ctx context.Context, u memory.User, head memory.Head, q recall.Query) ([]recall.Hit, error) {
	if head.Seq == 0 {
		k.indexes.drop(u) // another replica may have forgotten the user
		return nil, nil
	}
	if k.Unranked && q.K > 0 {
		return k.all(ctx, u, q.Skip)
	}
	if q.K == 0 || q.Text == "" {
		return nil, nil
	}
	cfg := k.cfg.Load()
	var near chan []memory.Match
	if cfg.Embeddings != nil {
		near = make(chan []memory.Match, 1)
		go func(text string) { near <- k.near(ctx, cfg.Embeddings, u, text) }(q.Text)
	}
	index, err := k.indexes.current(ctx, u, head)
	if err != nil {
		return nil, fmt.Errorf("read the episodes: %w", err)
	}
	if near != nil {
		q.Near = <-near
	}
	hits := index.search(q)
	if cfg.Retention > 0 { // the next sweep may be some way off
		oldest := time.Now().Add(-cfg.Retention)
		hits = slices.DeleteFunc(hits, func(h recall.Hit) bool { return !h.Time.IsZero() && h.Time.Before(oldest) })
	}
	return hits, nil
}

// merge returns first, then the facts of second that have another key.
func merge(first, second memory.Profile) memory.Profile {
	for _, f := range second {
		if !has(first, f.Key) {
			first = append(first, f)
		}
	}
	return first
}

func has(p memory.Profile, key string) bool {
	return slices.ContainsFunc(p, func(f memory.Fact) bool { return f.Key == key })
}
