package inspector

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
	"github.com/preface/preface/inject/reply"
	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/keeper"
	"github.com/preface/preface/proxy/rewrite"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start returns an Inspector that its ledger does not tell of deletes, like one on another replica.
func start(t testing.TB, text bool, yaml string) *Inspector {
	file := filepath.Join(t.TempDir(), "preface.yaml")
	must(t, os.WriteFile(file, []byte("upstream: echo\n"+yaml), 0o600))
	cfg, err := config.Load(config.Flags{Config: file}, func(string) string { return "" })
	must(t, err)
	ledger := memory.NewLedger(memory.NewVolatile())
	rewriter := rewrite.New(ledger)
	rewriter.Keeper, err = keeper.New(memory.NewVolatileVault(), ledger, cfg, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { must(t, rewriter.Keeper.Close()) })
	return New(Options{Config: func() *config.Config { return cfg }, Rewriter: rewriter, Keeper: rewriter.Keeper, Metrics: prometheus.NewRegistry(), Text: text})
}

// prepare rewrites a request of user's, whose conversation has the same name, and has it answered with "ok".
func (i *Inspector) prepare(t testing.TB, user, body string) (*rewrite.Incoming, *rewrite.Exchange) {
	const path = "/v1/chat/completions"
	in := &rewrite.Incoming{Path: path, Endpoint: inject.Classify(path), Header: &fasthttp.RequestHeader{}, Body: []byte(body), Now: time.Now()}
	in.Header.Set("X-Preface-User", user)
	in.Header.Set("X-Preface-Conversation", user)
	x, err := i.Rewriter.Rewrite(t.Context(), i.Config(), in)
	must(t, err)
	must(t, x.Finish(t.Context(), &reply.Reply{Finished: true, Choices: []reply.Choice{{Text: []byte("ok")}}}))
	return in, x
}

func (i *Inspector) get(path string) gjson.Result { return i.call("GET", path, nil) }

func (i *Inspector) call(method, path string, body []byte) gjson.Result {
	w := httptest.NewRecorder()
	i.Handler().ServeHTTP(w, httptest.NewRequest(method, "/inspector/"+path, bytes.NewReader(body)))
	return gjson.Parse(w.Body.String())
}

func opening(head, system string) string {
	return `{` + head + `"messages":[{"role":"system","content":"` + system + `"},{"role":"user","content":"Hi"}]}`
}

func followUp(head, system string) string {
	return strings.TrimSuffix(opening(head, system), "]}") + `,{"role":"assistant","content":"ok"},{"role":"user","content":"More"}]}`
}

// breakFor has user's system text change, and returns the path of the diff.
func (i *Inspector) breakFor(t *testing.T, user string) string {
	i.Saw(i.prepare(t, user, opening("", "secret one")))
	in, x := i.prepare(t, user, followUp("", "secret two"))
	i.Saw(in, x)
	clear(x.Body) // the proxy reuses it
	return fmt.Sprint("diff/", x.Serial)
}

var usage = reply.Usage{Input: reply.Count{N: 10, Reported: true}, Cached: reply.Count{N: 4, Reported: true}}

func TestNoTextOrNameIsKeptUnlessAskedFor(t *testing.T) {
	i := start(t, false, "")
	diff := i.breakFor(t, "secret-name")
	thread := i.get("conversations?user=secret-name&cause=client_system").Get("threads.0")
	if thread.Get("requests").Int() != 2 || i.get("conversations?user=secret-name&tenant=other").Get("threads.#").Int() != 0 {
		t.Fatalf("the user's conversation is %s", thread)
	}
	if held := fmt.Sprint(i.recent(), i.get("conversations/"+thread.Get("id").Str)); strings.Contains(held, "secret") || i.texts != (texts{}) {
		t.Errorf("it holds %s", held)
	}
	if got := i.get(diff); got.Get("error.code").Str != "not_kept" {
		t.Errorf("the diff is %s", got)
	}
}

func TestADeleteLeavesNoText(t *testing.T) {
	sam := memory.User{ID: "sam"}
	for name, forget := range map[string]func(*Inspector){
		"here": func(i *Inspector) { i.Forget(sam) },
		"on another replica": func(i *Inspector) {
			must(t, i.Keeper.Forget(t.Context(), sam))
			i.get("conversations")
		},
		"during a request": func(i *Inspector) {
			in, x := i.prepare(t, "sam", opening("", "secret three"))
			must(t, i.Keeper.Forget(t.Context(), sam))
			i.Forget(sam)
			i.Saw(in, x)
		},
	} {
		i := start(t, true, "")
		sams, marias := i.breakFor(t, "sam"), i.breakFor(t, "maria")
		if got := i.get(sams); !strings.Contains(got.Get("after.text").Str, "secret two") {
			t.Fatalf("the diff is %s", got)
		}
		forget(i)
		for _, kept := range &i.texts.kept {
			if kept != nil && kept.user == sam {
				t.Errorf("%s: it holds %s", name, kept.body)
			}
		}
		if !i.get(sams).Get("error").Exists() || i.get(marias).Get("error").Exists() {
			t.Errorf("%s: Sam has %s, and Maria %s", name, i.get(sams), i.get(marias))
		}
	}
}

func TestTheDiffIsOfTheFirstBlockThatChanged(t *testing.T) {
	const a, b = `{"function":{"name":"a"}}`, `{"function":{"name":"b"}}`
	for _, c := range []struct{ before, after, want string }{
		{opening(`"model":"x",`, "s"), followUp(`"model":"y",`, "t"), `["model","model"]`},
		{opening(`"tools":[`+a+`],`, "s"), followUp(`"tools":[`+a+`,`+b+`],`, "t"), `["tool definition b"]`},
		{opening(`"tools":[`+a+`,`+b+`],`, "s"), followUp(`"tools":[`+b+`,`+a+`],`, "s"), `["tool definition a","tool definition b"]`},
		{opening("", "s"), followUp("", "t"), `["system","system"]`},
		{opening(`"preface":{"extra":"Be brief."},`, "s"), followUp("", "s"), `["user","user"]`},
		{opening("", "s"), followUp("", "s"), `[]`},
	} {
		i := start(t, true, "")
		i.Saw(i.prepare(t, "sam", c.before))
		in, x := i.prepare(t, "sam", c.after)
		i.Saw(in, x)
		if got := i.get(fmt.Sprint("diff/", x.Serial)); got.Get("[before.name,after.name]").Raw != c.want || got.Get("error").Exists() {
			t.Errorf("%s: got %s, want %s", x.Prefix, got, c.want)
		}
	}
}

func TestTextsStayWithinTheirBound(t *testing.T) {
	random, body := rand.New(rand.NewPCG(1, 2)), make([]byte, maxText)
	var s texts
	for ticket := Ticket(1); ticket < 4*maxRequests; ticket++ {
		// Small ones fill the places first, and then large ones the bytes.
		next := &text{epoch: int64(ticket), body: body[:random.IntN([]int{100, maxText}[ticket/(2*maxRequests)])]}
		s.put(ticket, next)
		if ticket%97 == 0 {
			s.dropIf(func(t *text) bool { return t != next && t.epoch%3 == 0 })
		}
		size := 0
		for _, kept := range &s.kept {
			if kept != nil {
				size += kept.size()
			}
		}
		asked := Ticket(random.Uint64N(uint64(ticket) + 9))
		if got := s.get(asked); size != s.size || size > maxTexts || s.get(ticket) != next || got != nil && got.epoch != int64(asked) {
			t.Fatalf("after %d: %d bytes, counted as %d", ticket, size, s.size)
		}
	}
}

func TestTheOverviewCountsEveryRequestThoughFewAreKept(t *testing.T) {
	i := start(t, false, "")
	in, x := i.prepare(t, "sam", opening("", "s"))
	slow := i.Saw(in, x)
	var clients sync.WaitGroup
	for range 4 {
		clients.Go(func() {
			for range maxRequests {
				i.Answered(i.Saw(in, x), 200, usage)
			}
			i.get("overview")
		})
	}
	clients.Wait()
	i.Answered(slow, 500, usage)
	i.Answered(i.Saw(in, x), 200, reply.Usage{Input: reply.Count{N: 99, Reported: true}}) // unreported is not zero

	const n = 4*maxRequests + 1
	want := fmt.Sprintf("[%d,%d,%d,%d]", n+1, 10*n, 4*n, maxRequests)
	if got := i.get("overview?span=15m").Get("[total.requests,total.input,total.cached,versions.0.requests]").Raw; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for _, r := range i.recent() {
		if r.status != 200 {
			t.Fatalf("request %d has the status %d of another", r.ticket, r.status)
		}
	}
}

func TestEachSpanHoldsOnlyItsOwnRequests(t *testing.T) {
	i := start(t, false, "")
	in, x := i.prepare(t, "sam", opening("", "s"))
	now := time.Date(2027, 1, 5, 9, 30, 2, 0, time.UTC)
	for _, minutes := range []time.Duration{120, 61, 60, 30, 10, 1, 0} {
		in.Now = now.Add(-minutes * time.Minute)
		i.Saw(in, x)
	}
	for name, want := range map[string]int64{"5m": 2, "15m": 3, "1h": 4} {
		var total tally
		all := i.between(now, spans[name], points)
		for _, p := range all {
			total.add(&p)
		}
		if total.Requests != want || all[points-1].Requests != 1 {
			t.Errorf("%s has %d requests, want %d", name, total.Requests, want)
		}
	}
}

func TestThePageKnowsEveryLayerAndCause(t *testing.T) {
	if len(inject.Causes) > maxCauses {
		t.Errorf("there are %d causes", len(inject.Causes))
	}
	setup := start(t, false, "").get("setup")
	for words, names := range map[string]string{"layers.js": `layers.#(!="total")#`, "causes.js": "causes"} {
		for _, name := range setup.Get(names).Array() {
			for file, want := range map[string]string{words: "\n  %s: ", "base.css": "\n  --%s: "} {
				if content, _ := web.ReadFile("web/" + file); !bytes.Contains(content, fmt.Appendf(nil, want, name.Str)) {
					t.Errorf("%s lacks %s", file, name.Str)
				}
			}
		}
	}
}

func TestSeeingARequestAllocatesNothing(t *testing.T) {
	i := start(t, false, "")
	in, x := i.prepare(t, "sam", opening("", "s"))
	if n := testing.AllocsPerRun(100, func() { i.Answered(i.Saw(in, x), 200, usage) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

// BenchmarkRequest is all that the inspector adds to a request while its page is closed.
func BenchmarkRequest(b *testing.B) {
	for name, text := range map[string]bool{"sizes": false, "text": true} {
		b.Run(name, func(b *testing.B) {
			i := start(b, text, "")
			in, x := i.prepare(b, "sam@example.com", opening("", strings.Repeat("Be brief. ", 100)))
			b.ReportAllocs()
			for b.Loop() {
				i.Answered(i.Saw(in, x), 200, usage)
			}
		})
	}
}

func (i *Inspector) try(t testing.TB, form trial) gjson.Result {
	body, err := json.Marshal(form)
	must(t, err)
	return i.call("POST", "preview", body)
}
