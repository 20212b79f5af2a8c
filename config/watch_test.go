package config

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/preface/preface/inject"
)

type outcome struct {
	cfg *Config
	err error
}

// watched is a Watch on real files and a fake clock.
type watched struct {
	*testing.T
	signal   chan os.Signal
	outcomes chan outcome
}

// watch loads ./preface.yaml and runs test while it is watched.
func watch(t *testing.T, test func(w watched)) {
	load := func() (*Config, error) {
		return Load(Flags{Config: "preface.yaml"}, env("KEY", "k", "TOKEN", "t", "PREFACE_UPSTREAM", "https://one"))
	}
	synctest.Test(t, func(t *testing.T) {
		cfg, err := load()
		if err != nil {
			t.Fatal(err)
		}
		w := watched{t, make(chan os.Signal), make(chan outcome, 100)}
		go Watch(t.Context(), cfg, w.signal, load, func(c *Config, err error) { w.outcomes <- outcome{c, err} })
		test(w)
	})
}

// after lets d pass, and expects that many attempts to have ended.
func (w watched) after(d time.Duration, attempts int) (last outcome) {
	w.Helper()
	time.Sleep(d)
	synctest.Wait()
	if len(w.outcomes) != attempts {
		w.Fatalf("%d attempts, want %d", len(w.outcomes), attempts)
	}
	for range attempts {
		last = <-w.outcomes
	}
	return last
}

func (w watched) applies() *Config {
	w.Helper()
	o := w.after(time.Minute, 1)
	if o.err != nil {
		w.Fatal(o.err)
	}
	return o.cfg
}

func (w watched) refuses(want string) {
	w.Helper()
	if o := w.after(time.Minute, 1); o.cfg != nil || o.err == nil || !strings.Contains(o.err.Error(), want) {
		w.Fatalf("got %v, want an error with %q", o.err, want)
	}
}

func start(t *testing.T, text string) {
	t.Chdir(t.TempDir())
	write(t, "preface.yaml", text)
}

func TestOnlyAChangeOfContentOrTheSignalReloads(t *testing.T) {
	start(t, "drain: 1s")
	watch(t, func(w watched) {
		write(w, "preface.yaml", "drain: 1s")
		w.after(time.Minute, 0)
		write(w, "preface.yaml", "drain: 2s")
		equal(w.T, "drain", w.applies().Drain, 2*time.Second)
		write(w, "preface.yaml", "drain: 3s")
		w.signal <- syscall.SIGHUP
		equal(w.T, "drain", w.after(0, 1).cfg.Drain, 3*time.Second)
		w.after(time.Minute, 0)
	})
}

func TestTheFilesOfAFailedAttemptAreWatched(t *testing.T) {
	start(t, "drain: 1s")
	watch(t, func(w watched) {
		write(w, "preface.yaml", "prompt: {template: a.j2}")
		w.refuses("cannot read a.j2")
		write(w, "a.j2", `{% include "b.j2" %}`)
		w.refuses("b.j2")
		write(w, "b.j2", "one")
		first := w.applies().Routes[0].Policy.Prompt.Version()
		write(w, "b.j2", "two")
		if w.applies().Routes[0].Policy.Prompt.Version() == first {
			w.Error("a changed include kept its version")
		}
	})
}

func TestAConfigMapsSymlinkSwapReloadsEveryTime(t *testing.T) {
	t.Chdir(t.TempDir())
	swap := func(drain string) {
		old, _ := os.Readlink("..data")
		write(t, filepath.Join(drain, "preface.yaml"), "drain: "+drain)
		for _, err := range []error{os.Symlink(drain, "..data_tmp"), os.Rename("..data_tmp", "..data"), os.RemoveAll(old)} {
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	swap("1s")
	if err := os.Symlink("..data/preface.yaml", "preface.yaml"); err != nil {
		t.Fatal(err)
	}
	watch(t, func(w watched) {
		for _, drain := range []string{"2s", "3s"} {
			swap(drain)
			equal(w.T, "drain", w.applies().Drain.String(), drain)
		}
	})
}

func TestASaveInProgressIsNotApplied(t *testing.T) {
	start(t, "prompt: {role: old}")
	watch(t, func(w watched) {
		text := ""
		for _, piece := range []string{"", "prompt:\n", "  role: Never", " refund.\n"} {
			w.after(2*pollEvery, 0)
			text += piece
			write(w, "preface.yaml", text)
		}
		equal(w.T, "version", w.applies().Routes[0].Policy.Prompt.Version(), version(w.T, inject.Spec{Role: "Never refund."}))
	})
}

func TestANewlyNamedFileMustSettleToo(t *testing.T) {
	start(t, "drain: 1s")
	watch(t, func(w watched) {
		write(w, "preface.yaml", "prompt: {template: a.j2}")
		for i := range 10 {
			write(w, "a.j2", strings.Repeat("rule\n", i))
			w.after(pollEvery, 0)
		}
		w.applies()
	})
}

func TestAnEmptiedOrMissingFileIsNeverApplied(t *testing.T) {
	start(t, "prompt: {template: a.j2}")
	write(t, "a.j2", "Never refund.")
	watch(t, func(w watched) {
		write(w, "a.j2", "")
		w.refuses("a.j2: the file has become empty")
		w.signal <- syscall.SIGHUP
		w.refuses("a.j2: the file has become empty")
		write(w, "preface.yaml", "")
		w.refuses("preface.yaml: the file has become empty")
		os.Remove("preface.yaml")
		w.refuses("cannot read")
		write(w, "preface.yaml", "# nothing")
		w.applies()
	})
}

func TestKeysThatNeedARestartKeepTheirRunningValues(t *testing.T) {
	start(t, "data: /one")
	watch(t, func(w watched) {
		write(w, "preface.yaml", "listen: :1\nadmin: :2\ndata: /two\nlog: {level: debug}\nledger: {expire: 1h}\ndrain: 1s")
		c := w.applies()
		equal(w.T, "values", []string{c.Listen, c.Admin, c.Data, c.Log.Level.String(), c.Ledger.Expire.String(), c.Drain.String()},
			[]string{"127.0.0.1:8484", "127.0.0.1:8485", "/one", "INFO", "720h0m0s", "1s"})
		equal(w.T, "warnings", len(c.Warnings), 5)
	})
}

func TestAReloadCannotExposeAKeyByClaimingLoopback(t *testing.T) {
	const key = "upstream: {api_key_env: KEY}\n"
	start(t, key+"listen: :8484\nclients: [{token_env: TOKEN}]")
	watch(t, func(w watched) {
		write(w, "preface.yaml", key+"listen: 127.0.0.1:8484")
		w.refuses("gives a provider key to anyone who can reach :8484")
	})
}
