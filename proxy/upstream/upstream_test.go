package upstream

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/preface/preface/inject"
)

func parse(t *testing.T, s string) *url.URL {
	t.Helper()
	u, err := url.Parse(s)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func TestTargetsJoinAsAnSDKWouldJoinThem(t *testing.T) {
	for _, c := range []struct{ base, path, query, want string }{
		{"https://h", "/v1/chat/completions", "", "/v1/chat/completions"},
		{"https://h/", "/chat/completions", "a=%zz&&b", "/chat/completions?a=%zz&&b"},
		{"https://h", "", "", "/"},
		{"https://h/v1/", "/v1/chat/completions", "", "/v1/chat/completions"},
		{"https://h/v1", "/chat/completions", "", "/v1/chat/completions"},
		{"https://h/v1", "//v1/a%2Fb/../c", "", "/v1/a%2Fb/../c"},
		{"https://h/v1", "/videos", "", "/v1/videos"},
		{"https://h/v1", "/v1", "", "/v1"},
		{"https://h/v1beta/openai", "/v1/chat/completions", "", "/v1beta/openai/chat/completions"},
		{"https://h/v1beta1", "/v1beta/models/m:countTokens", "", "/v1beta1/models/m:countTokens"},
		{"https://h/api/paas/v4", "/v1/chat/completions", "", "/api/paas/v4/chat/completions"},
		{"https://h/anthropic", "/v1/messages", "beta=true", "/anthropic/v1/messages?beta=true"},
		{"https://h/v2-eu/a%20b", "/v1/messages", "", "/v2-eu/a%20b/v1/messages"},
		{"https://h/openai", "/openai/deployments/d/x", "", "/openai/openai/deployments/d/x"},
		{"https://h/openai/v1", "/openai/v1/models", "", "/openai/v1/models"},
		{"https://chatgpt.com/backend-api/codex", "/v1/responses", "", "/backend-api/codex/responses"},
		{"https://chatgpt.com/backend-api/codex", "/responses", "", "/backend-api/codex/responses"},
		{"https://chatgpt.com/backend-api/codex", "/backend-api/codex/responses", "", "/backend-api/codex/responses"},
		{"https://r.openai.azure.com", "/openai/responses", "api-version=1", "/openai/responses?api-version=1"},
		{"https://r.openai.azure.com", "/v1/responses", "", "/openai/v1/responses"},
		{"https://r.openai.azure.com/openai", "/openai/deployments/d/x", "", "/openai/deployments/d/x"},
		{"https://r.openai.azure.com/openai/v1/", "/v1/responses", "", "/openai/v1/responses"},
		{"https://r.openai.azure.com/openai/deployments/d?api-version=2", "/v1/chat/completions", "api-version=1&x=y", "/openai/deployments/d/chat/completions?x=y&api-version=2"},
	} {
		base := NewBase(parse(t, c.base))
		if got := string(base.AppendTarget(nil, c.path, []byte(c.query), false)); got != c.want {
			t.Errorf("%s + %s = %s, want %s", c.base, c.path, got, c.want)
		}
	}
}

func TestAKeyGoesWhereItsProviderWantsIt(t *testing.T) {
	const bearer, gemini = "Authorization: Bearer ", "https://generativelanguage.googleapis.com"
	for _, c := range []struct{ base, path, key, want string }{
		{"https://api.openai.com", "/v1/models", "k", bearer},
		{"https://api.anthropic.com", "/v1/models", "k", "X-Api-Key: "},
		{"https://api.anthropic.com", "/v1/messages", "sk-ant-oat01-k", bearer},
		{gemini, "/v1/models", "k", "X-Goog-Api-Key: "},
		{gemini, "/v1beta/models/m:generateContent", "k", "X-Goog-Api-Key: "},
		{gemini, "/v1beta/openai/chat/completions", "k", bearer},
		{gemini + "/v1beta/openai", "/v1/models", "k", bearer},
		{"https://us-east5-aiplatform.googleapis.com", "/v1/publishers/google/models/m:generateContent", "ya29.k", bearer},
		{"https://r.openai.azure.com", "/openai/v1/responses", "k", "Api-Key: "},
		{"https://r.openai.azure.com", "/openai/v1/responses", "eyJk", bearer},
		{"https://r.services.ai.azure.com/anthropic", "/v1/messages", "k", "X-Api-Key: "},
		{"https://h", "/openai/deployments/d/chat/completions", "k", "Api-Key: "},
		{"https://h", "/v1/messages", "k", "X-Api-Key: "},
		{"https://h", "/v1beta/models/m:countTokens", "k", "X-Goog-Api-Key: "},
		{"https://notanthropic.com", "/api/chat", "k", bearer},
	} {
		got := string(NewKey(parse(t, c.base), c.key).AppendHeader(nil, inject.Classify(c.path).API, c.path))
		if want := c.want + c.key + "\r\n"; got != want {
			t.Errorf("%s %s: %q, want %q", c.base, c.path, got, want)
		}
	}
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

func TestHTTPSProxyIsAskedForATunnel(t *testing.T) {
	l, asked := listen(t), make(chan string, 1)
	go func() {
		conn, err := l.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		if req, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			asked <- req.Method + " " + req.Host + " " + req.Header.Get("Proxy-Authorization")
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
		}
	}()
	// Only the test's proxy ever sees this name; it is not looked up.
	dial, err := dialer(parse(t, "https://provider.test/v1"), &httpproxy.Config{HTTPSProxy: "http://u:p@" + l.Addr().String()}, 20*time.Second)
	if err != nil {
		t.Fatal(err)
	}
	conn, err := dial(context.Background())
	if err != nil {
		t.Fatal(err)
	}
	conn.Close()
	if got, want := <-asked, "CONNECT provider.test:443 Basic dTpw"; got != want {
		t.Errorf("the proxy got %q, want %q", got, want)
	}
}

func TestNoProxyAndLoopbackAreExempt(t *testing.T) {
	// A proxy that cannot be used shows whether it would have been. Nothing is dialled.
	env := &httpproxy.Config{HTTPSProxy: "ftp://u:secret@proxy.test", NoProxy: ".inside.test"}
	for address, want := range map[string]error{
		"https://provider.test":   errBadProxy,
		"https://llm.inside.test": nil,
		"https://127.0.0.1:8443":  nil,
		"http://provider.test":    nil,
	} {
		if _, err := dialer(parse(t, address), env, time.Second); err != want { //nolint:errorlint // it must be bare, to keep the password out
			t.Errorf("%s: %v, want %v", address, err, want)
		}
	}
}

func TestOnlyConnectionsUnusedForAWholeSweepExpire(t *testing.T) {
	p := NewPool(func(context.Context) (net.Conn, error) {
		near, _ := net.Pipe()
		return near, nil
	}, nil)
	defer p.Close()
	old, _ := p.connect(context.Background())
	used, _ := p.connect(context.Background())
	p.put(old)
	p.put(used)
	p.expire()
	p.put(p.take())
	p.expire()
	if first, second := p.take(), p.take(); first != used || second != nil {
		t.Errorf("kept %p and %p, want only %p", first, second, used)
	}
	if _, err := old.stream.Write([]byte("x")); err == nil {
		t.Error("the expired connection is still open")
	}
}

func FuzzADroppedKeyIsGoneAndTheRestIsKept(f *testing.F) {
	f.Add("/v1/models", "alt=sse&k%65y=1&key&a+b=%zz&&v=2")
	f.Fuzz(func(t *testing.T, path, query string) {
		if strings.Contains(path, "?") {
			return
		}
		base := NewBase(parse(t, "https://h/api/v4?v=1"))
		sentPath, sent, _ := strings.Cut(string(base.AppendTarget(nil, "/"+path, []byte(query), true)), "?")
		want, _ := url.ParseQuery(query)
		want.Del("key")
		want.Set("v", "1")
		if got, _ := url.ParseQuery(sent); got.Encode() != want.Encode() || !strings.HasPrefix(sentPath, "/api/v4") {
			t.Errorf("sent %s?%s, want the query %s", sentPath, sent, want.Encode())
		}
	})
}
