package keeper

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/preface/preface/config"
	"github.com/preface/preface/memory"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	sam = memory.User{ID: "sam"}
	may = time.Date(2026, 5, 8, 12, 0, 0, 0, time.UTC)
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

// eventually waits for background work.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened:", what)
		}
	}
}

func loadConfig(t testing.TB, text string) *config.Config {
	t.Helper()
	file := filepath.Join(t.TempDir(), "preface.yaml")
	check(t, os.WriteFile(file, []byte(text), 0o600))
	cfg, err := config.Load(config.Flags{Config: file, Upstream: "echo"}, func(name string) string { return map[string]string{"KEY": "k3y"}[name] })
	check(t, err)
	return cfg
}

// notedLedger notes what the keeper asks of it.
type notedLedger struct {
	erased   chan memory.Erasure
	failures chan error // what the next erasures return
	held     map[memory.User]json.RawMessage
}

func (l *notedLedger) Erase(_ context.Context, _ memory.User, e memory.Erasure) error {
	select {
	case err := <-l.failures:
		return err
	default:
		l.erased <- e
		return nil
	}
}

func (l *notedLedger) Export(_ context.Context, u memory.User) (json.RawMessage, error) {
	return l.held[u], nil
}

func (l *notedLedger) Import(_ context.Context, u memory.User, data json.RawMessage) error {
	l.held[u] = data
	return nil
}

// rig is a keeper with its default route's settings.
type rig struct {
	*Keeper
	t      *testing.T
	m      *config.Memory
	copies *notedLedger
}

func start(t *testing.T, text string) rig { return startOn(t, memory.NewVolatileVault(), text) }

func startOn(t *testing.T, v memory.Vault, text string) rig {
	t.Helper()
	cfg := loadConfig(t, text)
	l := &notedLedger{make(chan memory.Erasure, 1000), make(chan error, 1), map[memory.User]json.RawMessage{}}
	k, err := New(v, l, cfg, slog.New(slog.NewTextHandler(t.Output(), nil)))
	check(t, err)
	t.Cleanup(func() { check(t, k.Close()) })
	return rig{k, t, &cfg.Routes[0].Memory, l}
}

func (r rig) add(u memory.User, idsAndTexts ...string) {
	r.t.Helper()
	var episodes []memory.Episode
	for i := 0; i < len(idsAndTexts); i += 2 {
		episodes = append(episodes, memory.Episode{ID: idsAndTexts[i], Text: idsAndTexts[i+1], Time: may})
	}
	_, err := r.AddEpisodes(r.t.Context(), u, episodes)
	check(r.t, err)
}

func (r rig) look(u memory.User, message string) Remembered {
	r.t.Helper()
	got, err := r.Look(r.t.Context(), r.m, u, message, nil, may)
	check(r.t, err)
	return got
}

// recalled returns the IDs of the episodes shown for message.
func (r rig) recalled(u memory.User, message string) (ids []string) {
	r.t.Helper()
	for _, e := range r.look(u, message).Episodes {
		ids = append(ids, e.ID)
	}
	return ids
}

// texts returns those of all of u's episodes.
func (r rig) texts(u memory.User) (texts []string) {
	r.t.Helper()
	x, err := r.Export(r.t.Context(), u)
	check(r.t, err)
	for _, e := range x.Episodes {
		texts = append(texts, e.Text)
	}
	return texts
}
