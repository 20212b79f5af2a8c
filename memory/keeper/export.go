package keeper

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/preface/preface/memory"
)

// An Export is everything that is held on one user, in a form that any store takes back.
type Export struct {
	User     string           `json:"user"`
	Tenant   string           `json:"tenant,omitempty"`
	Profile  Facts            `json:"profile"`
	Episodes []memory.Episode `json:"episodes"`
	// Ledger holds the pins, notes and summaries of the user's conversations.
	Ledger json.RawMessage `json:"ledger,omitempty"`
}

// Facts are a profile as a JSON object.
type Facts map[string]string

// FactsOf never returns nil.
func FactsOf(p memory.Profile) Facts {
	facts := Facts{}
	for _, f := range p {
		facts[f.Key] = f.Value
	}
	return facts
}

// Profile orders the facts by key.
func (f Facts) Profile() (p memory.Profile) {
	for _, key := range slices.Sorted(maps.Keys(f)) {
		p = append(p, memory.Fact{Key: key, Value: f[key]})
	}
	return p
}

// Export reads everything that is held on u.
func (k *Keeper) Export(ctx context.Context, u memory.User) (Export, error) {
	head, err := k.head(ctx, u)
	if err != nil {
		return Export{}, err
	}
	episodes, err := k.vault.Episodes(ctx, u, 0)
	if err != nil {
		return Export{}, fmt.Errorf("read the episodes: %w", err)
	}
	if episodes == nil {
		episodes = []memory.Episode{}
	}
	ledger, err := k.ledger.Export(ctx, u)
	if err != nil {
		return Export{}, fmt.Errorf("read the conversations: %w", err)
	}
	return Export{u.ID, u.Tenant, FactsOf(head.Profile), episodes, ledger}, nil
}

// Import adds x to what is held on u; doing so twice changes nothing more.
// Conversations are filed under their user's name, so they are left out unless
// x was exported from u.
func (k *Keeper) Import(ctx context.Context, u memory.User, x Export) error {
	if err := checkLedger(x.Ledger); err != nil {
		return err
	}
	facts := x.Profile.Profile()
	if err := k.admitFacts(ctx, u, facts); err != nil {
		return fmt.Errorf("profile: %w", err)
	}
	if _, err := k.AddEpisodes(ctx, u, x.Episodes); err != nil {
		return err
	}
	if err := k.storeFacts(ctx, u, memory.AnyEpoch, facts); err != nil {
		return err
	}
	if len(x.Ledger) == 0 || u != (memory.User{Tenant: x.Tenant, ID: x.User}) {
		return nil
	}
	if err := k.ledger.Import(ctx, u, x.Ledger); err != nil {
		return fmt.Errorf("the profile and the episodes are stored, but not the conversations: %w", err)
	}
	return nil
}
