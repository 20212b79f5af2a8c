// Package keeper looks after what is remembered of users: their profiles and
// their episodes.
//
// A request asks [Keeper.Look] what to show and tells [Keeper.Learn] what was
// said. The other methods serve the admin API. The vault is the only truth:
// other replicas write to it too, so all that is held here is a copy that is
// checked before each use.
package keeper

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/preface/preface/config"
	"github.com/preface/preface/memory"
)

// An Asker has a model answer text, off the request path.
type Asker func(ctx context.Context, model, system, text string) (string, error)

// A Ledger holds the copies of a user's memory: pins, notes and summaries.
type Ledger interface {
	Erase(ctx context.Context, u memory.User, e memory.Erasure) error
	Export(ctx context.Context, u memory.User) (json.RawMessage, error)
	Import(ctx context.Context, u memory.User, data json.RawMessage) error
}

// backgroundLimit bounds one step that no caller is waiting for.
const backgroundLimit = time.Minute

// A Keeper is safe for concurrent use.
type Keeper struct {
	// Unranked recalls all of a user's episodes, whatever the message, for
	// callers that choose what a prompt is to hold. Set it before the first Look.
	Unranked bool

	vault  memory.Vault
	ledger Ledger
	log    *slog.Logger
	cfg    atomic.Pointer[config.Config]

	indexes   *indexCache
	databases databases
	learned   recent
	extracts  [extractWorkers]chan extraction
	// embedAfter is the Unix nanosecond before which messages are not embedded.
	embedAfter atomic.Int64

	unembedded, reloaded chan struct{} // wake the background work

	life    context.Context // ends with Close
	end     context.CancelFunc
	workers sync.WaitGroup
}

// New starts a keeper, which takes over v unless there is an error.
func New(v memory.Vault, l Ledger, cfg *config.Config, log *slog.Logger) (*Keeper, error) {
	k := &Keeper{vault: v, ledger: l, log: log, unembedded: make(chan struct{}, 1), reloaded: make(chan struct{}, 1)}
	for _, r := range cfg.Routes {
		if r.Memory.ProfileQuery == "" {
			continue
		}
		if _, err := k.databases.pool(r.Memory.ProfileDatabase); err != nil {
			k.databases.close()
			return nil, fmt.Errorf("memory.profile_query of route %s: %w", r.Name, err)
		}
	}
	k.life, k.end = context.WithCancel(context.Background())
	k.indexes = newIndexCache(k.life, v, maxIndexBytes)
	k.cfg.Store(cfg)
	for i := range k.extracts {
		k.extracts[i] = make(chan extraction, extractQueue)
		k.workers.Go(func() { k.extractAll(k.extracts[i]) })
	}
	k.workers.Go(k.embedAll)
	k.workers.Go(k.sweepAll)
	k.workers.Go(func() {
		for k.pause(indexCheck, nil) {
			k.indexes.dropDeleted()
		}
	})
	return k, nil
}

// Reload takes up cfg's retention and embeddings.
func (k *Keeper) Reload(cfg *config.Config) {
	k.cfg.Store(cfg)
	k.embedAfter.Store(0)
	wake(k.unembedded)
	wake(k.reloaded)
}

// Close abandons the background work and closes the vault.
func (k *Keeper) Close() error {
	k.end()
	k.workers.Wait()
	k.databases.close()
	embeddingsClient.CloseIdleConnections()
	return k.vault.Close()
}

// Epoch is what [Keeper.Learn] needs from before an exchange began.
func (k *Keeper) Epoch(ctx context.Context, u memory.User) (int64, error) {
	head, err := k.vault.Head(ctx, u)
	return head.Epoch, err
}

func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// pause waits for d or for woken, and reports whether the keeper is still open.
func (k *Keeper) pause(d time.Duration, woken <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-woken:
	case <-k.life.Done():
	}
	return k.life.Err() == nil
}

// warn logs a failure of background work, unless Close caused it.
func (k *Keeper) warn(message string, err error) {
	if err != nil && k.life.Err() == nil {
		k.log.Warn(message, "error", err)
	}
}
