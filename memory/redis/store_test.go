package redis

import (
	"errors"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/preface/preface/internal/services"
	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, url string, o Options) *Store {
	t.Helper()
	s, err := Open(t.Context(), url, o)
	check(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func TestStoreKeepsTheContract(t *testing.T) {
	server := services.Redis(t)
	storetest.Run(t, func(t *testing.T) memory.Store { return open(t, server.Database(), Options{}) })
}

func TestReplicasLoseNoUpdate(t *testing.T) {
	url := services.Redis(t).URL
	storetest.Count(t, open(t, url, Options{}), open(t, url, Options{}))
}

func TestEverythingButTheSchemaExpires(t *testing.T) {
	s, ctx := open(t, services.Redis(t).URL, Options{Expire: time.Hour}), t.Context()
	storetest.Expiry(t, s)
	check(t, errors.Join(s.PutVersion(ctx, "v", nil), s.PutSnapshot(ctx, nil)))
	for key, want := range map[string]time.Duration{
		recordKey(storetest.Key(0)): time.Hour, ownerKey([16]byte{1}): time.Hour, snapshotKey: time.Hour,
		versionPrefix + "v": 2 * time.Hour, schemaKey: 0,
	} {
		if left, err := s.client.TTL(ctx, key).Result(); err != nil || left.Round(10*time.Minute) != want {
			t.Errorf("%s has %v left, %v, want %v", key, left, err, want)
		}
	}
}

func TestScrubLeavesNoKeyOfTheOwnersEvenIfARecordChanges(t *testing.T) {
	s := open(t, services.Redis(t).URL, Options{})
	storetest.PutOwned(t, s, 1, 0, "first")
	check(t, s.Scrub(t.Context(), [16]byte{1}, func(r memory.Record) []byte {
		if string(r.Data) == "first" {
			storetest.PutOwned(t, s, 1, 0, "second")
			return []byte("an edit that came too late")
		}
		return nil
	}))
	if keys, err := s.client.Keys(t.Context(), "*").Result(); err != nil || len(keys) != 1 {
		t.Errorf("the keys are %q, %v, want only the schema's", keys, err)
	}
}

func TestANewerSchemaIsRefused(t *testing.T) {
	url := services.Redis(t).URL
	check(t, open(t, url, Options{}).client.Set(t.Context(), schemaKey, schema+1, 0).Err())
	if _, err := Open(t.Context(), url, Options{}); err == nil || !strings.Contains(err.Error(), "newer release") {
		t.Errorf("got %v", err)
	}
}

func TestADamagedRecordIsAnError(t *testing.T) {
	s, key := open(t, services.Redis(t).URL, Options{}), storetest.Key(0)
	check(t, s.client.Set(t.Context(), recordKey(key), "short", 0).Err())
	if _, err := s.Get(t.Context(), []memory.Key{key}); !errors.Is(err, errDamaged) {
		t.Errorf("got %v, want %v", err, errDamaged)
	}
}
