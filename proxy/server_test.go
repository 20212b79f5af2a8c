package proxy

import (
	"context"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/preface/preface/memory"
)

var webSocket = []string{"Connection: keep-alive, Upgrade", "Upgrade: websocket", "Sec-WebSocket-Key: a2V5"}

const switching = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: b2s=\r\n\r\n"

func TestAStaleConnectionIsReplacedAndALiveOneReused(t *testing.T) {
	for _, parting := range []string{"", response("408 Request Timeout", "")} {
		h, p := stage(t)
		client, provider := open(h, p, post(chatPath, question))
		provider.send(response("200 OK", answer))
		client.reply()
		client.send(post(chatPath, question))
		provider.request()
		provider.send(response("200 OK", answer))
		client.reply()

		provider.send(parting).Close()
		client.send(post(chatPath, question))
		provider = p.accept()
		provider.request()
		provider.send(response("200 OK", answer))
		equal(t, "status", client.reply().status, 200)

		// A reused connection that drops a request gives no second try either.
		client.send(post(chatPath, question))
		provider.request()
		provider.Close()
		client.reply().is(t, 502, "upstream_closed")
		p.unvisited()
	}
}

func TestTLSUpstreamsAreVerifiedAgainstCAFile(t *testing.T) {
	up := unstartedRecorder(t)
	up.Config.ErrorLog = log.New(io.Discard, "", 0)
	up.StartTLS()
	got := start(t, "upstream: "+up.URL).post(chatPath, question)
	got.is(t, 502, "upstream_unreachable")
	contains(t, "message", got.body, "ca_file")

	ca := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: up.Certificate().Raw}), 0o600))
	yaml := "upstream: {url: " + up.URL + ", ca_file: '" + ca + "'}"
	h := start(t, yaml)
	first := h.post(chatPath, question).header.Get("X-Peer")
	contains(t, "body", up.next().body, role)

	h.Reload(load(t, yaml), nil)
	equal(t, "connection after a reload", h.post(chatPath, padded(1<<20)).header.Get("X-Peer"), first)
	contains(t, "large body", up.next().body, strings.Repeat("a", 1<<20))

	up.CloseClientConnections()
	equal(t, "status after the upstream hung up", h.post(chatPath, question).status, 200)
}

func TestAClientThatLeavesEndsAHandshake(t *testing.T) {
	p := newPuppet(t)
	h := start(t, "upstream: {url: 'https://"+p.Addr().String()+"', timeouts: {connect: 1h}}")
	client := h.dial().send(post(chatPath, question))
	provider := p.accept()
	client.Close()
	provider.ends()
	h.shows(`preface_requests_total{api="chat",code="499",route="default"} 1`)

	h.Reload(load(t, "upstream: {url: 'https://"+p.Addr().String()+"', timeouts: {connect: 50ms}}"), nil)
	h.post(chatPath, question).is(t, 504, "upstream_unreachable")
}

func TestIPv6Upstream(t *testing.T) {
	l, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("this machine has no IPv6 loopback")
	}
	up := unstartedRecorder(t)
	up.Listener.Close()
	up.Listener = l
	up.Start()
	equal(t, "status", start(t, "upstream: '"+up.URL+"'").post(chatPath, question).status, 200)
}

func TestAReloadKeepsStreamsAndClosesPoolsThatNoRouteUses(t *testing.T) {
	h, p := stage(t)
	streaming, busy := open(h, p, post(chatPath, streamed))
	client, unused := open(h, p, post(chatPath, question))
	unused.send(response("200 OK", answer))
	old := client.reply().header.Get("X-Preface-Prompt")

	next := newRecorder(t)
	h.Reload(load(t, "upstream: "+next.URL+"\nprompt: {role: Be brief.}"), nil)
	unused.ends()
	busy.send(streamHead, chunked, chunk(firstEvent+lastEvents), chunk(""))
	equal(t, "stream", streaming.reply().body, firstEvent+lastEvents)
	busy.ends()

	h.Reload(nil, errors.New("preface.yaml:3: unknown key"))
	version := h.post(chatPath, question).header.Get("X-Preface-Prompt")
	contains(t, "body", next.next().body, "Be brief.")
	contains(t, "log", h.logs.String(), "preface.yaml:3")
	h.shows(`preface_prompt_info{route="default",version="` + version + `"} 1`)
	h.shows(`preface_config_last_reload_successful 0`)
	h.shows(`preface_config_reloads_total{result="success"} 1`)
	equal(t, "old version shown", strings.Contains(h.scrape(), `preface_prompt_info{route="default",version="`+old), false)
}

func TestWebSocketsAreRefusedOnChatPathsAndTunnelledElsewhere(t *testing.T) {
	h, p := stage(t, `bypass: [{header: {X-Task: "?*"}}]`)
	h.dial().send(head("GET", "/v1/responses", webSocket...)).reply().is(t, 426, "websocket_not_supported")
	p.unvisited()

	for _, request := range []string{
		head("GET", "/v1/realtime", webSocket...),
		head("GET", "/v1/responses", append(webSocket, "X-Task: 1")...),
	} {
		client := h.dial().send(request, "eager")
		provider := p.accept()
		sent := provider.requestHead().Header
		equal(t, "offer", sent.Get("Connection")+" "+sent.Get("Upgrade")+" "+sent.Get("Sec-Websocket-Key"), "Upgrade websocket a2V5")
		provider.send(switching, "hello")
		got := client.replyHead("GET")
		equal(t, "status", got.status, 101)
		equal(t, "answer", got.header.Get("Connection")+" "+got.header.Get("Upgrade")+" "+got.header.Get("Sec-Websocket-Accept"), "Upgrade websocket b2s=")
		expect(t, client.in, "hello")
		client.send("ping")
		expect(t, provider.in, "eagerping")
		client.Close()
		provider.ends()
	}
}

func TestATunnelNeverCarriesHTTP(t *testing.T) {
	h, p := stage(t)
	for _, c := range [][2]string{{"/", "h2c"}, {"/", "websocket, h2c"}, {"/", "TLS/1.0"}, {chatPath, "other"}} {
		client := h.dial().send(head("GET", c[0], "Connection: Upgrade", "Upgrade: "+c[1]))
		provider := p.accept()
		equal(t, "Upgrade", provider.request().header.Get("Upgrade"), "")
		provider.send(switching)
		client.reply().is(t, 502, "upstream_invalid")
	}
}

func TestASilentTunnelIsClosed(t *testing.T) {
	p := newPuppet(t)
	client, provider := open(start(t, "upstream: {url: "+p.url+", timeouts: {idle: 50ms}}"), p, head("GET", "/v1/realtime", webSocket...))
	provider.send(switching)
	client.ends()
	provider.ends()
}

func TestShutdownWaitsForStreamsAndTunnels(t *testing.T) {
	h, p := stage(t)
	status := func(path string) int { return h.at(h.AdminAddr(), "GET", path, "").status }
	equal(t, "/readyz", status("/readyz"), 200)
	waiting, slow := open(h, p, post(chatPath, streamed))
	tunnelled, far := open(h, p, head("GET", "/v1/realtime", webSocket...))
	far.send(switching)
	tunnelled.replyHead("GET")
	silent, resting := h.dial(), h.dial()
	resting.send(post(chatPath, "{")).reply()

	done := make(chan error, 1)
	go func() { done <- h.Shutdown(context.Background()) }()
	resting.ends()
	silent.ends()
	equal(t, "/readyz", status("/readyz"), 503)
	equal(t, "/healthz", status("/healthz"), 200)

	slow.send(streamHead, chunked, chunk(firstEvent+lastEvents), chunk(""))
	equal(t, "stream", waiting.reply().body, firstEvent+lastEvents)
	waiting.ends()
	far.send("still here")
	expect(t, tunnelled.in, "still here")
	equal(t, "returned early", len(done), 0)
	far.Close()
	must(t, await(t, "Shutdown", done))
	slow.ends()
}

func TestShutdownCutsWhatOutlastsIt(t *testing.T) {
	h, p := stage(t)
	client, provider := open(h, p, post(chatPath, streamed))
	provider.send(streamHead, chunked, chunk(firstEvent))
	got := client.replyHead("POST")
	tunnelled, far := open(h, p, head("GET", "/v1/realtime", webSocket...))
	far.send(switching)
	tunnelled.replyHead("GET")

	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	equal(t, "error", h.Shutdown(ctx), context.Canceled)
	_, err := io.ReadAll(got.rest)
	equal(t, "the stream's end", err, io.ErrUnexpectedEOF)
	provider.ends()
	far.ends()
}

func TestAPrefixBindingRefusalIsRetriedOnce(t *testing.T) {
	const (
		request = `{"model":"claude","max_tokens":9,"thinking":{"type":"adaptive"},"messages":[{"role":"user","content":"a"},` +
			`{"role":"assistant","content":[{"type":"thinking","thinking":"t","signature":"s"},{"type":"text","text":"b"}]},{"role":"user","content":"c"}]}`
		refusal = `{"type":"error","error":{"type":"invalid_request_error","message":"messages.1.content.0: Invalid signature. The block is bound to a different conversation."}}`
		mended  = `{"id":"m","type":"message","content":[{"type":"text","text":"d"}],"stop_reason":"end_turn","input_transformations":[{"type":"thinking_dropped","reason":"prefix_binding_mismatch"}]}`
	)
	for second, want := range map[string]string{response("200 OK", mended): mended, response("400 Bad Request", refusal): refusal} {
		h, p := stage(t)
		client, provider := open(h, p, post("/v1/messages", request, "anthropic-beta: mine"))
		provider.send(response("400 Bad Request", compress("gzip", refusal), "Content-Encoding: gzip"))
		again := provider.request()
		equal(t, "control", gjson.Get(again.body, "thinking.block_binding.prefix_mismatch_behavior").Str, "drop_block")
		contains(t, "anthropic-beta", again.header.Get("Anthropic-Beta"), "mine,thinking-binding-controls")
		provider.send(second)
		got := client.reply()
		equal(t, "body", got.body, want)
		equal(t, "Content-Encoding", got.header.Get("Content-Encoding"), "")
		equal(t, "X-Preface-Recovered", got.header.Get("X-Preface-Recovered"), "drop_block")
		h.shows(`preface_recovered_total{route="default"} 1`)
		if want == mended {
			h.shows(`preface_reasoning_dropped_total{reason="prefix_binding_mismatch",route="default"} 1`)
		}
	}
}

// brokenStore is a store whose writes do whatever fail does.
type brokenStore struct {
	memory.Store
	fail func() error
}

func (s brokenStore) Put(context.Context, memory.Record) error { return s.fail() }

func withStore(fail func() error) func(*Options) {
	return func(o *Options) { o.Ledger = memory.NewLedger(brokenStore{memory.NewVolatile(), fail}) }
}

func TestAFailingLedgerIsCountedAndFailsNoRequest(t *testing.T) {
	h := start(t, "upstream: echo", withStore(func() error { return errors.New("disk full") }))
	equal(t, "status", h.post(chatPath, question, "X-Preface-Task: steer").status, 200)
	h.shows(`preface_store_errors_total{route="default"} 1`)
	contains(t, "log", h.logs.String(), "disk full")
}

func TestAPanicCostsOneRequest(t *testing.T) {
	h := start(t, "upstream: echo", withStore(func() error { panic("private words") }))
	h.post(chatPath, question, "X-Preface-Task: steer").is(t, 500, "internal_error")
	client := h.dial().send(post(chatPath, streamed, "X-Preface-Task: steer"))
	rest, _ := io.ReadAll(client.in)
	equal(t, "the stream ended cleanly", strings.HasSuffix(string(rest), "0\r\n\r\n"), false)
	equal(t, "a later request", h.get("/v1/models").status, 200)
	equal(t, "panics logged", strings.Count(h.logs.String(), `"msg":"panic"`), 2)
	equal(t, "value logged", strings.Contains(h.logs.String(), "private words"), false)
}

func TestMetricsAreDocumentedAndNothingPrivateIsRecorded(t *testing.T) {
	h, _ := record(t)
	const body = `{"model":"SECRET","messages":[{"role":"user","content":"SECRET"},` +
		`{"role":"assistant","tool_calls":[{"id":"1","type":"function","function":{"name":"SECRET","arguments":"{}"}}]},{"role":"tool","tool_call_id":"1","content":"SECRET"}]}`
	for _, body := range []string{body, body[:70], `{"SECRET":1,"messages":"SECRET"}`} {
		h.post("/SECRET"+chatPath+"?key=SECRET", body, "Authorization: Bearer SECRET", "X-Preface-User: SECRET")
	}
	h.dial().send("POST /?SECRET HTTP/1.1\r\nAuthorization SECRET\r\n\r\n").reply()
	h.shows(`preface_tool_results_marked_total{route="default"} 1`)
	h.shows(`preface_prompt_bytes_count{layer="total",route="default"} 1`)
	h.shows(`preface_overhead_seconds_count{route="default"} 1`)
	h.shows(`preface_requests_total{api="chat",code="400",route="default"} 2`)
	metrics := h.scrape()
	for what, absent := range map[string]string{"an empty layer": `layer="note"`, "an unreported count": `kind="cached"`, "a client's text": "SECRET"} {
		equal(t, what, strings.Contains(metrics+h.logs.String(), absent), false)
	}
	equal(t, "warnings", strings.Count(h.logs.String(), `"level":"WARN"`), 3)
	contains(t, "metrics", metrics, "\ngo_goroutines ")

	docs, err := os.ReadFile("../docs/metrics.md")
	must(t, err)
	for _, name := range regexp.MustCompile(`# TYPE (preface_\w+)`).FindAllStringSubmatch(metrics, -1) {
		contains(t, "docs/metrics.md", string(docs), "`"+name[1]+"`")
	}
	equal(t, "an unknown admin path", h.at(h.AdminAddr(), http.MethodGet, "/nothing", "").status, 404)
}
