package eval

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/preface/preface/config"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func write(t testing.TB, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// upstream starts a provider, and returns its URL.
func upstream(t testing.TB, handle func(w http.ResponseWriter, r *http.Request, body string)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		handle(w, r, string(body))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func say(w io.Writer, text string) {
	_, _ = io.WriteString(w, `{"choices":[{"message":{"content":`+string(must(json.Marshal(text)))+`}}]}`)
}

type setup struct {
	url, config, cases string
	env                map[string]string
	Options
}

const oneCase = `[{name: a, messages: [{role: user, content: hi}], assert: [{type: equals, value: ok}]}]`

// suite loads u. Its waits take no time.
func (u setup) suite(t testing.TB) (*Suite, config.Origin, error) {
	f := config.Flags{Config: write(t, "preface.yaml", u.config), Upstream: u.url, OptionalUpstream: true}
	u.Getenv = func(name string) string { return u.env[name] }
	u.Model, u.Repeat, u.Concurrency = "m", max(u.Repeat, 1), max(u.Concurrency, 1)
	if u.Timeout == 0 {
		u.Timeout = time.Minute
	}
	s, err := NewSuite(must(config.LoadLenient(f, u.Getenv)), must(config.LoadCases(write(t, "cases.yaml", u.cases))), u.Options)
	if err == nil {
		s.sleep = func(context.Context, time.Duration) error { return nil }
	}
	return s, config.NewOrigin(f, u.Getenv), err
}

func (u setup) ready(t testing.TB) *Suite {
	s, _, err := u.suite(t)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func run(t testing.TB, s *Suite) (*Run, Usage, error) {
	runs, usage, err := s.Run(t.Context(), []Variant{s.Current()}, func() {})
	if err != nil {
		return nil, usage, err
	}
	return runs[0], usage, nil
}

func (u setup) run(t testing.TB) *Run {
	r, _, err := run(t, u.ready(t))
	if err != nil {
		t.Fatal(err)
	}
	return r
}
