package analyze

import (
	"bytes"
	"cmp"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/preface/preface/inject"
	"github.com/preface/preface/proxy/rewrite"
)

// readLine reads line n of a log: a request's body, or an object with "body"
// and perhaps "path" (or "url") and "headers".
func readLine(line []byte, path string, n int) (*rewrite.Incoming, error) {
	if line[0] != '{' || line[len(line)-1] != '}' {
		return nil, errors.New("not a JSON object on one line")
	}
	header := &fasthttp.RequestHeader{}
	// Requests are taken to come a second apart, so that a clock in turn.extra ticks.
	in := &rewrite.Incoming{Header: header, Body: line, Now: time.Unix(int64(n), 0).UTC()}
	top := members(line)
	if body, wrapped := top["body"]; wrapped {
		in.Body, path = []byte(body.String()), cmp.Or(top["path"].Str, top["url"].Str, path)
		for name, value := range top["headers"].ForEach {
			header.Add(name.Str, value.String())
		}
		top = nil
	}
	if path == "" {
		if top == nil {
			top = members(in.Body)
		}
		path = guessPath(top)
	}
	u, err := url.Parse(path)
	if err != nil {
		return nil, errors.New("its path is not a URL path")
	}
	in.Path = u.EscapedPath()
	if in.Endpoint = inject.Classify(in.Path); in.Endpoint.Kind != inject.Generate {
		return nil, errors.New("its path does not ask a model for a reply")
	}
	return in, nil
}

func members(object []byte) map[string]gjson.Result { return gjson.ParseBytes(object).Map() }

// guessPath goes by what stays the same throughout a conversation.
func guessPath(body map[string]gjson.Result) string {
	switch {
	case body["contents"].Exists():
		return "/v1beta/models/unknown:generateContent"
	case !body["messages"].Exists() && body["input"].Exists():
		return "/v1/responses"
	case body["system"].Exists(), body["tools"].Get("0.input_schema").Exists(),
		body["max_tokens"].Exists() && strings.HasPrefix(body["model"].Str, "claude") &&
			body["messages"].Get("0.role").Str != "system" && !body["tools"].Get("0.function").Exists():
		return "/v1/messages"
	}
	return "/v1/chat/completions"
}

// withoutControls returns in as a provider would read it with no preface between.
func withoutControls(in *rewrite.Incoming, req *inject.Request) *rewrite.Incoming {
	header := &fasthttp.RequestHeader{}
	for name, value := range in.Header.All() {
		if !bytes.HasPrefix(name, []byte("X-Preface-")) {
			header.AddBytesKV(name, value)
		}
	}
	direct := *in
	direct.Header, direct.Body = header, req.Untouched()
	return &direct
}
