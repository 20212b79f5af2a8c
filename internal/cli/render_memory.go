package cli

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/preface/preface/config"
	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/keeper"
	"github.com/preface/preface/memory/postgres"
	"github.com/preface/preface/memory/sqlite"
)

// readingKeeper opens users' memory for a preview. It neither expires nor
// embeds anything, and is nil if nothing has ever been kept in the data folder.
func readingKeeper(cfg *config.Config, ledger *memory.Ledger) (k *keeper.Keeper, err error) {
	var vault memory.Vault
	if cfg.Postgres != "" {
		vault, err = postgres.OpenVault(context.Background(), string(cfg.Postgres), postgres.Options{})
	} else if _, err = os.Stat(filepath.Join(cfg.Data, sqlite.VaultFileName)); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else {
		vault, err = sqlite.OpenVault(cfg.Data)
	}
	if err != nil {
		return nil, err
	}
	idle := *cfg
	idle.Retention, idle.Embeddings = 0, nil
	if k, err = keeper.New(vault, ledger, &idle, slog.New(slog.DiscardHandler)); err != nil {
		return nil, errors.Join(err, vault.Close())
	}
	return k, nil
}
