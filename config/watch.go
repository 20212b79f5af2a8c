package config

import (
	"context"
	"errors"
	"maps"
	"os"
	"time"
)

const (
	// Polling by path and content sees what file notifications miss, such as
	// the symlink swap with which Kubernetes updates a ConfigMap.
	pollEvery = 250 * time.Millisecond
	// quietPolls is how many polls must see no change before a save counts as finished.
	quietPolls = 3
)

// Watch calls load when a file that the last attempt read has changed and
// settled, and at once when reload receives. It calls done with the outcome of
// each attempt: the config to use from now on, or why the last good one stays.
// It returns when ctx ends.
func Watch(ctx context.Context, current *Config, reload <-chan os.Signal, load func() (*Config, error), done func(*Config, error)) {
	w := &watcher{current: current, seen: current.files, load: load, done: done}
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-reload:
			w.attempt(true)
		case <-ticker.C:
			w.poll()
		}
	}
}

type watcher struct {
	current *Config
	seen    fingerprints
	wait    int // quiet polls left before an attempt; 0 if none is due
	load    func() (*Config, error)
	done    func(*Config, error)
}

func (w *watcher) poll() {
	now := fingerprints{}
	for path := range w.seen {
		_, _ = now.read(path) // being unreadable is a state too, and load says why
	}
	if !maps.Equal(now, w.seen) {
		w.seen, w.wait = now, quietPolls
	} else if w.wait > 0 {
		if w.wait--; w.wait == 0 {
			w.attempt(false)
		}
	}
}

func (w *watcher) attempt(asked bool) {
	next, err := w.load()
	settled := w.seen
	if err == nil {
		w.seen = next.files
	} else if e, ok := errors.AsType[*Error](err); ok && e.files != nil {
		w.seen = e.files
	}
	for path, sum := range w.seen {
		if was, ok := settled[path]; !asked && (!ok || was != sum) {
			w.wait = quietPolls // newly included, or written to since the last poll
			return
		}
	}
	w.wait = 0
	if err == nil {
		err = next.succeed(w.current)
	}
	if err != nil {
		w.done(nil, err)
		return
	}
	w.current = next
	w.done(next, nil)
}

// succeed fits c, which nobody else has seen yet, to the process that is
// running with old, or says why it cannot take old's place.
func (c *Config) succeed(old *Config) error {
	retain(c, "listen", &c.Listen, old.Listen)
	retain(c, "admin", &c.Admin, old.Admin)
	retain(c, "data", &c.Data, old.Data)
	retain(c, "postgres", &c.Postgres, old.Postgres)
	retain(c, "redis", &c.Redis, old.Redis)
	retain(c, "log", &c.Log, old.Log)
	retain(c, "ledger", &c.Ledger, old.Ledger)

	problems := c.exposure() // again, for the address that is really bound
	for path, sum := range c.files {
		// An empty file is often valid, but it is what a stalled save leaves.
		if was, ok := old.files[path]; ok && sum == emptyFile && was != emptyFile {
			problems = append(problems, Problem{File: path, Message: "the file has become empty", Hint: "if that is meant, put a comment in it"})
		}
	}
	if problems != nil {
		return newError(problems, c.files)
	}
	return nil
}

func retain[T comparable](c *Config, key string, field *T, running T) {
	if *field != running {
		*field = running
		c.Warnings = append(c.Warnings, key+" has changed, which needs a restart; the running value stays")
	}
}
