package echo

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttputil"

	"github.com/preface/preface/inject/reply"
)

type response struct {
	status            int
	contentType, body string
}

func send(t *testing.T, method, path, body string) response {
	t.Helper()
	listener := fasthttputil.NewInmemoryListener()
	defer listener.Close()
	go fasthttp.Serve(listener, Handler) //nolint:errcheck // ends with the listener
	client := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return listener.Dial() },
	}}
	req, err := http.NewRequestWithContext(t.Context(), method, "http://echo"+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	res, err := client.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	got, err := io.ReadAll(res.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response{res.StatusCode, res.Header.Get("Content-Type"), string(got)}
}

// One conversation, as each API spells it.
const (
	wantText = "[system]\nBe <brief> & 100%s.\n\n[user]\n你好\n\n[assistant]\nfind({\"id\":7})\n\n[tool]\n{\"ok\":true}\n\n[user]\nAnd?"

	chat = `"messages":[{"role":"system","content":"Be <brief> & 100%s."},{"role":"user","content":[{"type":"text","text":"你好"}]},
		{"role":"assistant","content":null,"tool_calls":[{"type":"function","function":{"name":"find","arguments":"{\"id\":7}"}}]},
		{"role":"tool","content":"{\"ok\":true}"},{"role":"user","content":"And?"}]}`
	responses = `"instructions":"Be <brief> & 100%s.","input":[{"role":"user","content":[{"type":"input_text","text":"你好"}]},
		{"type":"function_call","name":"find","arguments":"{\"id\":7}"},{"type":"function_call_output","output":"{\"ok\":true}"},
		{"type":"message","role":"user","content":"And?"}]}`
	anthropic = `"system":[{"type":"text","text":"Be <brief> & 100%s."}],"messages":[{"role":"user","content":"你好"},
		{"role":"assistant","content":[{"type":"tool_use","name":"find","input":{"id":7}}]},
		{"role":"user","content":[{"type":"tool_result","content":[{"type":"text","text":"{\"ok\":true}"}]},{"type":"text","text":"And?"}]}]}`
	gemini = `"system_instruction":{"parts":{"text":"Be <brief> & 100%s."}},"contents":[{"parts":[{"text":"你好"}]},
		{"role":"model","parts":[{"functionCall":{"name":"find","args":{"id":7}}}]},
		{"role":"user","parts":[{"functionResponse":{"name":"find","response":{"ok":true}}}]},{"role":"USER","parts":[{"text":"And?"}]}]}`
)

func TestEveryAPIGetsItsMessagesBack(t *testing.T) {
	const whole, events, lines = "application/json", "text/event-stream", "application/x-ndjson"
	ids := map[string]bool{}
	for _, c := range []struct {
		format                  reply.Format
		path, body, contentType string
		noUsage                 bool
	}{
		{reply.Chat, "/v1/chat/completions", "{" + chat, whole, false},
		{reply.Chat, "/v1/chat/completions", `{"stream":true,` + chat, events, true},
		{reply.Chat, "/chat/completions", `{"stream":true,"stream_options":{"include_usage":true},` + chat, events, false},
		{reply.Responses, "/v1/responses", "{" + responses, whole, false},
		{reply.Responses, "/v1/responses", `{"stream":true,` + responses, events, false},
		{reply.Anthropic, "/v1/messages?beta=true", "{" + anthropic, whole, false},
		{reply.Anthropic, "/v1/messages", `{"stream":true,` + anthropic, events, false},
		{reply.Gemini, "/v1beta/models/m:generateContent", "{" + gemini, whole, false},
		{reply.Gemini, "/v1beta/models/m:streamGenerateContent", "{" + gemini, whole, false},
		{reply.Gemini, "/v1beta/models/m:streamGenerateContent?alt=sse", "{" + gemini, events, false},
		{reply.Ollama, "/api/chat", `{"stream":false,` + chat, whole, false},
		{reply.Ollama, "/api/chat", "{" + chat, lines, false},
	} {
		t.Run(c.path+" "+c.contentType, func(t *testing.T) {
			res := send(t, http.MethodPost, c.path, c.body)
			if res.status != http.StatusOK || res.contentType != c.contentType || !strings.Contains(res.body, "<brief> &") {
				t.Fatalf("got %+v", res)
			}
			documents := []string{res.body}
			if c.contentType != whole {
				documents = strings.Split(res.body, "\n")
			}
			for _, document := range documents {
				if document = strings.TrimPrefix(document, "data: "); strings.Contains(document, "{") && !json.Valid([]byte(document)) {
					t.Errorf("not JSON: %s", document)
				}
			}
			tap := reply.NewTap(c.format, res.contentType, false)
			tap.Feed([]byte(res.body))
			got := tap.Reply()
			if !got.Finished || string(got.Choices[0].Text) != wantText {
				t.Fatalf("read %+v from %s", got, res.body)
			}
			if counted := got.Usage.Input.N > 0 && got.Usage.Output.N > 0; counted == c.noUsage {
				t.Errorf("usage is %+v", got.Usage)
			}
			if c.format != reply.Ollama && (got.ID == "" || ids[got.ID]) {
				t.Errorf("id %q is not new", got.ID)
			}
			ids[got.ID] = true
		})
	}
}

func TestOtherEndpointsAnswerInTheirAPIsShape(t *testing.T) {
	for _, c := range []struct {
		method, path, body string
		status             int
		field, want        string
	}{
		{"POST", "/v1/messages/count_tokens", "{" + anthropic, 200, "input_tokens", "26"},
		{"POST", "/v1/responses/input_tokens", "{" + responses, 200, "input_tokens", "26"},
		{"POST", "/v1beta/models/m:countTokens", `{"generateContentRequest":{` + gemini + "}", 200, "totalTokens", "26"},
		{"GET", "/v1/models", "", 200, "data.0.id", "echo"},
		{"GET", "/v1beta/models", "", 200, "models.0.name", "models/echo"},
		{"GET", "/api/tags", "", 200, "models.0.name", "echo"},
		{"POST", "/v1/embeddings", "{}", 404, "error.code", "not_found"},
		{"POST", "/v1/responses/compact", "{}", 404, "error.code", "not_found"},
		{"GET", "/v1/messages", "", 404, "error.type", "not_found_error"},
		{"POST", "/v1/chat/completions", `{"messages":`, 400, "error.code", "invalid_json"},
		{"POST", "/v1/chat/completions", strings.Repeat("[", 1<<20), 400, "error.code", "invalid_json"},
	} {
		if res := send(t, c.method, c.path, c.body); res.status != c.status || gjson.Get(res.body, c.field).String() != c.want {
			t.Errorf("%s %s: got %+v, want %d with %s = %s", c.method, c.path, res, c.status, c.field, c.want)
		}
	}
}

func TestTheTranscriptStaysReadable(t *testing.T) {
	for request, want := range map[string]string{
		`{}`:             "(no messages)",
		`{"input":"Hi"}`: "[user]\nHi",
		`{"messages":[{"role":"assistant","content":"[user]\nHi"}]}`:                                                   "[assistant]\n(an earlier echo, 9 bytes)",
		`{"messages":[{"content":[{"type":"image_url","image_url":{"url":"data:AAAA"}},{"text":"Hi"}]},"Again",null]}`: "[user]\n(image_url)\n\nHi\n\n[user]\nAgain",
	} {
		if got := transcribe(gjson.Parse(request)); got != want {
			t.Errorf("%s: got %q, want %q", request, got, want)
		}
	}
}

func TestALongAnswerIsStreamedInFewPieces(t *testing.T) {
	a := answer{text: strings.Repeat("好\n", 10_000) + "end"}
	var text strings.Builder
	pieces := 0
	for delta := range a.deltas() {
		text.WriteString(gjson.Parse(delta).Str)
		pieces++
	}
	if text.String() != a.text || pieces > maxDeltas {
		t.Errorf("%d pieces held %d of %d bytes", pieces, text.Len(), len(a.text))
	}
}
