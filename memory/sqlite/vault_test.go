package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/storetest"
)

var ada = memory.User{ID: "ada"}

func openVault(t testing.TB, dir string) *Vault {
	t.Helper()
	v, err := OpenVault(dir)
	check(t, err)
	t.Cleanup(func() { v.Close() })
	return v
}

func TestVaultKeepsTheContract(t *testing.T) {
	storetest.RunVault(t, func(t *testing.T) memory.Vault { return openVault(t, t.TempDir()) })
}

func TestVaultsMayStartTogether(t *testing.T) {
	dir := t.TempDir()
	var wg sync.WaitGroup
	for _, key := range strings.Fields("a b c d e f") {
		wg.Go(func() {
			v, err := OpenVault(dir)
			if err == nil {
				err = errors.Join(v.SetProfile(t.Context(), ada, 0, key, "v"), v.Close())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if head, err := openVault(t, dir).Head(t.Context(), ada); err != nil || len(head.Profile) != 6 {
		t.Errorf("got %v, %v, want six facts", head, err)
	}
}

func TestAVaultFromANewerReleaseIsRefused(t *testing.T) {
	dir := t.TempDir()
	execute(t, openVault(t, dir).path, `PRAGMA user_version = 99`)
	if _, err := OpenVault(dir); err == nil || !strings.Contains(err.Error(), "newer release") {
		t.Errorf("got %v", err)
	}
}

func TestALockedVaultIsReadAndGivesUpWritesAtTheDeadline(t *testing.T) {
	dir := t.TempDir()
	v, other := openVault(t, dir), openVault(t, dir)
	check(t, transact(t.Context(), other.writer, func(*sql.Tx) error {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
		defer cancel()
		if err := v.SetProfile(ctx, ada, 0, "k", "v"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want the deadline", err)
		}
		_, err := v.Head(t.Context(), ada)
		return err
	}))
	check(t, v.SetProfile(t.Context(), ada, 0, "k", "v"))
}
