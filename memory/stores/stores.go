// Package stores opens the stores that a configuration names.
package stores

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/postgres"
	"github.com/preface/preface/memory/redis"
	"github.com/preface/preface/memory/sqlite"
)

// Options say where things are kept.
type Options struct {
	// Dir is the folder for SQLite's files. It is not used if Postgres is set.
	Dir string
	// Postgres and Redis are URLs, or empty.
	Postgres, Redis string
	// Expire is how long the store's records live without use: 30 days if zero.
	Expire time.Duration
	// MaxSize bounds the store's file, if it is SQLite: 1 GiB if zero.
	MaxSize int64
	// OnError, if set, hears of outages and of failures in the background. It
	// may be called from several goroutines.
	OnError func(error)
}

// ErrNoFolder reports options with neither Dir nor Postgres.
var ErrNoFolder = errors.New("there is no folder to keep memory in")

// Open returns a store, in Redis, else PostgreSQL, else SQLite, and a vault, in
// PostgreSQL, else SQLite. Each must be closed.
//
// A server that is down is no error: calls fail until it is up. A bad URL, a
// refused password and a store from a newer release are. No error holds a password.
func Open(ctx context.Context, o Options) (memory.Store, memory.Vault, error) {
	if o.Dir == "" && o.Postgres == "" {
		return nil, nil, ErrNoFolder
	}
	// Side by side, so that silent servers are waited for only once.
	var vault memory.Vault
	var vaultErr error
	var wg sync.WaitGroup
	wg.Go(func() { vault, vaultErr = openVault(ctx, o) })
	store, err := openStore(ctx, o)
	wg.Wait()
	switch {
	case err == nil && vaultErr == nil:
		return store, vault, nil
	case err == nil:
		err = errors.Join(vaultErr, store.Close())
	case vaultErr == nil:
		err = errors.Join(err, vault.Close())
	}
	return nil, nil, err
}

func openStore(ctx context.Context, o Options) (memory.Store, error) {
	switch {
	case o.Redis != "":
		return redis.Open(ctx, o.Redis, redis.Options{Expire: o.Expire, OnError: o.OnError})
	case o.Postgres != "":
		return postgres.Open(ctx, o.Postgres, postgres.Options{Expire: o.Expire, OnError: o.OnError})
	}
	return sqlite.Open(o.Dir, sqlite.Options{Expire: o.Expire, MaxSize: o.MaxSize, OnError: o.OnError})
}

func openVault(ctx context.Context, o Options) (memory.Vault, error) {
	if o.Postgres != "" {
		return postgres.OpenVault(ctx, o.Postgres, postgres.Options{OnError: o.OnError})
	}
	return sqlite.OpenVault(o.Dir)
}
