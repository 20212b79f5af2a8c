package proxy

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/preface/preface/config"
	"github.com/preface/preface/memory"
)

func TestMain(m *testing.M) {
	// fasthttp keeps one goroutine for the life of the process, to format the date.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.updateServerDate.func1"))
}

const (
	// patience is only ever used up by a test that is failing.
	patience = 20 * time.Second

	chatPath = "/v1/chat/completions"
	role     = "You are the harbour pilot."
	question = `{"model":"m","messages":[{"role":"user","content":"hello"}]}`
	streamed = `{"model":"m","stream":true,"messages":[{"role":"user","content":"hello"}]}`
	followUp = `{"model":"m","messages":[{"role":"user","content":"hello"},{"role":"assistant","content":"hi"},{"role":"user","content":"more"}]}`
	answer   = `{"id":"c1","choices":[{"index":0,"message":{"role":"assistant","content":"hi"},"finish_reason":"stop"}],"usage":{"prompt_tokens":11,"completion_tokens":2}}`

	firstEvent = `data: {"id":"c1","choices":[{"index":0,"delta":{"content":"hi"}}]}` + "\n\n"
	lastEvents = `data: {"id":"c1","choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}` + "\n\ndata: [DONE]\n\n"
	streamHead = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
)

var environment = map[string]string{"PROVIDER_KEY": "provider-secret", "TOKEN_A": "token-a", "TOKEN_B": "token-b"}

// harness is a running proxy and a client of it.
type harness struct {
	*Server
	t      testing.TB
	client *http.Client
	logs   *logs
}

type logs struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logs) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logs) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func load(t testing.TB, yaml string) *config.Config {
	t.Helper()
	file := filepath.Join(t.TempDir(), "preface.yaml")
	if !strings.Contains(yaml, "prompt:") {
		yaml += "\nprompt: {role: " + role + "}"
	}
	must(t, os.WriteFile(file, []byte(yaml+"\n"), 0o600))
	cfg, err := config.Load(config.Flags{Config: file, Listen: "127.0.0.1:0", Admin: "127.0.0.1:0", Data: t.TempDir()},
		func(name string) string { return environment[name] })
	must(t, err)
	return cfg
}

func start(t testing.TB, yaml string, edits ...func(*Options)) *harness {
	t.Helper()
	h := &harness{t: t, logs: new(logs)}
	o := Options{
		Config:  load(t, yaml),
		Ledger:  memory.NewLedger(memory.NewVolatile()),
		Logger:  slog.New(slog.NewJSONHandler(h.logs, &slog.HandlerOptions{Level: slog.LevelDebug})),
		Version: "test",
	}
	defer func(unused *memory.Ledger) {
		if o.Ledger != unused {
			unused.Close()
		}
	}(o.Ledger)
	for _, edit := range edits {
		edit(&o)
	}
	var err error
	h.Server, err = Start(o)
	must(t, err)
	h.client = &http.Client{Timeout: patience, Transport: &http.Transport{DisableCompression: true}}
	t.Cleanup(func() {
		h.client.CloseIdleConnections()
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		_ = h.Shutdown(ctx)
		o.Ledger.Close()
	})
	return h
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %.300v, want %.300v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func contains(t testing.TB, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s lacks %q: %.2000s", what, want, got)
	}
}

func await[T any](t testing.TB, what string, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatalf("still waiting for %s", what)
		panic("unreachable")
	}
}

// eventually polls for what no channel announces.
func eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !ok(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

// message is a request or a reply, read whole.
type message struct {
	status int
	target string
	header http.Header
	body   string
}

func (m message) is(t testing.TB, status int, code string) {
	t.Helper()
	if got := gjson.Get(m.body, "error.code").String(); m.status != status || got != code {
		t.Errorf("got %d %q, want %d %q: %.300s", m.status, got, status, code, m.body)
	}
}

func (h *harness) at(addr net.Addr, method, target, body string, headers ...string) message {
	h.t.Helper()
	req, err := http.NewRequest(method, "http://"+addr.String()+target, strings.NewReader(body))
	must(h.t, err)
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		if req.Header.Add(name, value); name == "Host" {
			req.Host = value
		}
	}
	resp, err := h.client.Do(req)
	must(h.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	must(h.t, err)
	return message{status: resp.StatusCode, header: resp.Header, body: string(text)}
}

func (h *harness) post(target, body string, headers ...string) message {
	h.t.Helper()
	return h.at(h.Addr(), http.MethodPost, target, body, headers...)
}

func (h *harness) get(target string, headers ...string) message {
	h.t.Helper()
	return h.at(h.Addr(), http.MethodGet, target, "", headers...)
}

func (h *harness) scrape() string { return h.at(h.AdminAddr(), http.MethodGet, "/metrics", "").body }

// shows waits for a line of /metrics.
func (h *harness) shows(line string) {
	h.t.Helper()
	eventually(h.t, line, func() bool { return strings.Contains(h.scrape(), "\n"+line+"\n") })
}

// wire is either end of a connection, for tests that need exact bytes.
type wire struct {
	net.Conn
	t  testing.TB
	in *bufio.Reader
}

func newWire(t testing.TB, conn net.Conn) *wire {
	_ = conn.SetDeadline(time.Now().Add(patience))
	t.Cleanup(func() { conn.Close() })
	return &wire{conn, t, bufio.NewReader(conn)}
}

func (h *harness) dial() *wire {
	conn, err := net.Dial("tcp", h.Addr().String())
	must(h.t, err)
	return newWire(h.t, conn)
}

func (w *wire) send(parts ...string) *wire {
	w.t.Helper()
	_, err := io.WriteString(w, strings.Join(parts, ""))
	must(w.t, err)
	return w
}

func head(method, target string, headers ...string) string {
	return method + " " + target + " HTTP/1.1\r\n" + strings.Join(append([]string{"Host: localhost"}, headers...), "\r\n") + "\r\n\r\n"
}

func length(n int) string { return fmt.Sprint("Content-Length: ", n) }

func post(target, body string, headers ...string) string {
	return head("POST", target, append(headers, length(len(body)))...) + body
}

func response(status, body string, headers ...string) string {
	return "HTTP/1.1 " + status + "\r\n" + strings.Join(append(headers, length(len(body))), "\r\n") + "\r\n\r\n" + body
}

func chunk(data string) string { return fmt.Sprintf("%x\r\n%s\r\n", len(data), data) }

// opening is a reply whose body is yet to be read.
type opening struct {
	message
	rest io.Reader
}

func (w *wire) replyHead(method string) opening {
	w.t.Helper()
	resp, err := http.ReadResponse(w.in, &http.Request{Method: method}) //nolint:bodyclose // the wire is closed instead
	must(w.t, err)
	return opening{message{status: resp.StatusCode, header: resp.Header}, resp.Body}
}

func (w *wire) reply() message {
	w.t.Helper()
	o := w.replyHead(http.MethodPost)
	body, err := io.ReadAll(o.rest)
	must(w.t, err)
	o.body = string(body)
	return o.message
}

func (w *wire) requestHead() *http.Request {
	w.t.Helper()
	req, err := http.ReadRequest(w.in)
	must(w.t, err)
	return req
}

func (w *wire) request() message {
	w.t.Helper()
	req := w.requestHead()
	body, err := io.ReadAll(req.Body)
	must(w.t, err)
	return message{target: req.RequestURI, header: req.Header, body: string(body)}
}

// ends waits for the other side to close the connection.
func (w *wire) ends() {
	w.t.Helper()
	if _, err := io.Copy(io.Discard, w.in); os.IsTimeout(err) {
		w.t.Fatal("the connection is still open")
	}
}

func expect(t testing.TB, r io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(r, got)
	must(t, err)
	equal(t, "next bytes", string(got), want)
}

// puppet is an upstream that the test's own goroutine plays, step by step.
type puppet struct {
	*net.TCPListener
	t   testing.TB
	url string
}

func newPuppet(t testing.TB) *puppet {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	t.Cleanup(func() { l.Close() })
	return &puppet{l, t, "http://" + l.Addr().String()}
}

func (p *puppet) accept() *wire {
	p.t.Helper()
	_ = p.SetDeadline(time.Now().Add(patience))
	conn, err := p.Accept()
	must(p.t, err)
	return newWire(p.t, conn)
}

// unvisited checks that no connection is waiting to be accepted.
func (p *puppet) unvisited() {
	p.t.Helper()
	_ = p.SetDeadline(time.Now().Add(20 * time.Millisecond))
	if conn, err := p.Accept(); err == nil {
		conn.Close()
		p.t.Error("the upstream got one more connection")
	}
}

// stage starts a proxy in front of a puppet.
func stage(t testing.TB, more ...string) (*harness, *puppet) {
	p := newPuppet(t)
	return start(t, "upstream: "+p.url+"\n"+strings.Join(more, "\n")), p
}

// open sends a request, and returns both ends once the upstream has read it.
func open(h *harness, p *puppet, request string) (client, provider *wire) {
	h.t.Helper()
	client = h.dial().send(request)
	provider = p.accept()
	provider.request()
	return client, provider
}

// recorder is an upstream that gives every request the same answer.
type recorder struct {
	*httptest.Server
	t   testing.TB
	got chan message
}

func unstartedRecorder(t testing.TB) *recorder {
	r := &recorder{t: t, got: make(chan message, 256)}
	r.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		r.got <- message{target: req.RequestURI, header: req.Header, body: string(body)}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Peer", req.RemoteAddr)
		fmt.Fprint(w, answer)
	}))
	t.Cleanup(r.Close)
	return r
}

func newRecorder(t testing.TB) *recorder {
	r := unstartedRecorder(t)
	r.Start()
	return r
}

func (r *recorder) next() message {
	r.t.Helper()
	return await(r.t, "a request upstream", r.got)
}

// record starts a proxy in front of a recorder.
func record(t testing.TB, more ...string) (*harness, *recorder) {
	r := newRecorder(t)
	return start(t, "upstream: "+r.URL+"\n"+strings.Join(more, "\n")), r
}
