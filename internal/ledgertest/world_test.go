package ledgertest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
	"github.com/preface/preface/inject/reply"
	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/keeper"
	"github.com/preface/preface/memory/sqlite"
	"github.com/preface/preface/memory/stores"
	"github.com/preface/preface/proxy"
	"github.com/preface/preface/proxy/rewrite"
)

// A world is a proxy, its store and its provider. It serves one request at a time.
type world struct {
	t        *testing.T
	dir      string
	provider *provider
	upstream string
	cfg      *config.Config
	store    *store
	ledger   *memory.Ledger
	keeper   *keeper.Keeper
	helper   *helper
	// shared names the servers that replace SQLite, if any.
	shared stores.Options
	server *proxy.Server
	http   *http.Client
	// now, once wait has set it, is the time in Unix seconds.
	now     atomic.Int64
	counter int
}

// store counts writes, and fails on demand.
type store struct {
	memory.Store
	puts            atomic.Int64
	down, forgetful atomic.Bool
	// beforePut, if set, runs once, ahead of the next Put.
	beforePut atomic.Pointer[func()]
}

var errDown = errors.New("the store is down")

func (s *store) Get(ctx context.Context, keys []memory.Key) ([]memory.Record, error) {
	if s.down.Load() {
		return nil, errDown
	}
	return s.Store.Get(ctx, keys)
}

func (s *store) Put(ctx context.Context, r memory.Record) error {
	if s.down.Load() {
		return errDown
	}
	if f := s.beforePut.Swap(nil); f != nil {
		(*f)()
	}
	s.puts.Add(1)
	return s.Store.Put(ctx, r)
}

func (s *store) Version(ctx context.Context, id string) ([]byte, error) {
	if s.forgetful.Load() {
		return nil, memory.ErrNotFound
	}
	return s.Store.Version(ctx, id)
}

// basic is a configuration that later lines may extend, inside prompt or at the top.
const basic = "prompt:\n  role: ROLE-ONE\n  vars: {plan: free}\n"

// revised is basic with another prompt version.
var revised = strings.Replace(basic, "ROLE-ONE", "ROLE-TWO", 1)

func newWorld(t *testing.T, yaml string) *world { return newWorldOn(t, yaml, stores.Options{}) }

func newWorldOn(t *testing.T, yaml string, shared stores.Options) *world {
	w := &world{t: t, dir: t.TempDir(), provider: newProvider(), http: &http.Client{Transport: &http.Transport{}}}
	w.shared, w.helper = shared, &helper{next: w.provider}
	upstream := httptest.NewServer(w.helper)
	t.Cleanup(upstream.Close)
	w.upstream = upstream.URL
	w.load(yaml)
	w.start()
	t.Cleanup(w.stop)
	return w
}

// replica starts another proxy on the same stores and provider.
func (w *world) replica() *world {
	r := &world{t: w.t, dir: w.t.TempDir(), provider: w.provider, helper: w.helper, upstream: w.upstream, cfg: w.cfg, shared: w.shared, http: w.http, counter: 1e6}
	r.start()
	w.t.Cleanup(r.stop)
	return r
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) write(name, text string) string {
	path := filepath.Join(w.dir, name)
	w.must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (w *world) load(yaml string) {
	w.t.Helper()
	flags := config.Flags{Config: w.write("preface.yaml", yaml), Upstream: w.upstream, Listen: "127.0.0.1:0", Admin: "127.0.0.1:0", Data: w.dir}
	// A variable TOKEN_X holds the token "TOKEN_X".
	cfg, err := config.Load(flags, func(name string) string {
		if strings.HasPrefix(name, "TOKEN_") {
			return name
		}
		return ""
	})
	w.must(err)
	w.cfg = cfg
}

func (w *world) clock() time.Time {
	if now := w.now.Load(); now != 0 {
		return time.Unix(now, 0)
	}
	return time.Now()
}

func (w *world) open() (memory.Store, memory.Vault, error) {
	if o := w.shared; o.Postgres != "" || o.Redis != "" {
		o.Dir = w.dir
		return stores.Open(context.Background(), o)
	}
	s, err := sqlite.Open(w.dir, sqlite.Options{Now: w.clock})
	w.must(err)
	vault, err := sqlite.OpenVault(w.dir)
	return s, vault, err
}

func (w *world) start() {
	s, vault, err := w.open()
	w.must(err)
	w.store = &store{Store: s}
	w.ledger = memory.NewLedger(w.store)
	w.ledger.Follow(vault)
	w.keeper, err = keeper.New(vault, w.ledger, w.cfg, slog.New(slog.DiscardHandler))
	w.must(err)
	w.server, err = proxy.Start(proxy.Options{Config: w.cfg, Ledger: w.ledger, Keeper: w.keeper})
	w.must(err)
}

func (w *world) stop() {
	w.http.CloseIdleConnections()
	w.must(w.server.Shutdown(context.Background()))
	w.must(w.keeper.Close())
	w.must(w.ledger.Close())
}

func (w *world) reload(yaml string) {
	w.load(yaml)
	w.server.Reload(w.cfg, nil)
	w.keeper.Reload(w.cfg)
}

func (w *world) restart() {
	w.stop()
	w.start()
}

// crash restarts with the entries on disk, and without what a clean exit saves.
func (w *world) crash() {
	w.must(w.store.Close())
	w.restart()
}

// wait moves the clock. The server reads the real one, so requests go straight to its rewriting path from now on.
func (w *world) wait(d time.Duration) { w.now.Store(w.clock().Add(d).Unix()) }

func (w *world) unique(kind string) string {
	w.counter++
	return fmt.Sprintf("%s-%d.", kind, w.counter)
}

// post sends a request and returns the reply, as far as it got.
func (w *world) post(path string, header http.Header, body []byte) (status int, h http.Header, got []byte) {
	w.t.Helper()
	if w.now.Load() != 0 {
		return w.postAtClock(path, header, body)
	}
	req, err := http.NewRequest(http.MethodPost, "http://"+w.server.Addr().String()+path, bytes.NewReader(body))
	w.must(err)
	req.Header = header
	resp, err := w.http.Do(req)
	w.must(err)
	defer resp.Body.Close()
	got, _ = io.ReadAll(resp.Body) // some streams are cut on purpose
	return resp.StatusCode, resp.Header, got
}

func (w *world) postAtClock(path string, header http.Header, body []byte) (status int, h http.Header, got []byte) {
	var sent fasthttp.RequestHeader
	for name := range header {
		sent.Set(name, header.Get(name))
	}
	bare, _, _ := strings.Cut(path, "?")
	in := rewrite.Incoming{Path: bare, Endpoint: inject.Classify(bare), Header: &sent, Body: body, Now: w.clock()}
	x, err := rewrite.New(w.ledger).Rewrite(context.Background(), w.cfg, &in)
	w.must(err)
	rec := httptest.NewRecorder()
	w.provider.ServeHTTP(rec, httptest.NewRequest(http.MethodPost, path, bytes.NewReader(x.Body)))
	tap := reply.NewTap(in.Endpoint.API.Reply, rec.Header().Get("Content-Type"), false)
	tap.Feed(rec.Body.Bytes())
	w.must(x.Finish(context.Background(), tap.Reply()))
	return rec.Code, http.Header{"X-Preface-Prefix": {x.Prefix.String()}, "X-Preface-Prompt": {x.Version}}, rec.Body.Bytes()
}

// metric sums the series of a metric that have all the given labels.
func (w *world) metric(name string, labels ...string) (sum float64) {
	// A reply is counted after it is relayed, but before its connection takes another request.
	w.post("/v1/messages/count_tokens", http.Header{}, []byte("{"))
	resp, err := w.http.Get("http://" + w.server.AdminAddr().String() + "/metrics")
	w.must(err)
	defer resp.Body.Close()
	page, err := io.ReadAll(resp.Body)
	w.must(err)
	for line := range strings.Lines(string(page)) {
		matches := strings.HasPrefix(line, "preface_"+name+"{") || strings.HasPrefix(line, "preface_"+name+" ")
		for _, label := range labels {
			matches = matches && strings.Contains(line, label)
		}
		if matches {
			var value float64
			_, err := fmt.Sscan(line[strings.LastIndexByte(line, ' '):], &value)
			w.must(err)
			sum += value
		}
	}
	return sum
}

// inEveryAPI runs test with a client of each API, streamed and not, each in a new world.
func inEveryAPI(t *testing.T, yaml string, test func(w *world, c *client)) {
	inAPIs(t, inject.APIs, yaml, test)
}

func inAPIs(t *testing.T, apis []*inject.API, yaml string, test func(w *world, c *client)) {
	t.Parallel()
	for _, api := range apis {
		for _, stream := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s,stream=%t", api.Name, stream), func(t *testing.T) {
				w := newWorld(t, yaml)
				test(w, w.client(api, stream))
			})
		}
	}
}

var (
	anthropicOnly = []*inject.API{inject.Anthropic}
	responsesOnly = []*inject.API{inject.Responses}
	// signing are the APIs that have signed or encrypted reasoning.
	signing = []*inject.API{inject.Chat, inject.Responses, inject.Anthropic, inject.Gemini}
)
