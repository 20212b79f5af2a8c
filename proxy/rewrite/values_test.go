package rewrite

import (
	"errors"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
)

// headerOf takes lines of "Name: value".
func headerOf(lines string) *fasthttp.RequestHeader {
	h := &fasthttp.RequestHeader{}
	for line := range strings.SplitSeq(lines, "\n") {
		name, value, _ := strings.Cut(line, ": ")
		h.Set(name, value)
	}
	return h
}

func TestCredentialIsFoundInEachProvidersHeader(t *testing.T) {
	for header, want := range map[string]string{
		"Authorization: bearer  k": "k", "x-api-key: k": "k", "api-key: k": "k", "x-goog-api-key: k": "k",
		"X-Api-Key: \nAuthorization: Bearer k": "k", "Cookie: k": "",
	} {
		if got := string(Credential(headerOf(header))); got != want {
			t.Errorf("%q: got %q, want %q", header, got, want)
		}
	}
}

func TestIdentitiesComeFromHeadersBeforeTheBody(t *testing.T) {
	prompt, err := inject.Compile(inject.Spec{})
	if err != nil {
		t.Fatal(err)
	}
	route := &config.Route{
		Policy: inject.Policy{Prompt: prompt},
		User:   []config.Source{{Header: userHeader}}, Conversation: []config.Source{{Header: conversationHeader}},
	}
	for _, c := range []struct {
		header, bodyUser string
		untrusted        bool
		want             string
	}{
		{"A: b", "bob", false, "bob/"},
		{"X-Preface-User: ann", "bob", false, "ann/"},
		{"X-Preface-User: {{USER_ID}}\nX-Preface-Conversation: {{ CHAT }}", "", true, "/"},
		{"X-Preface-User: ann", "", true, "unknown_client"},
		{"A: b", "bob", true, "unknown_client"},
		{"X-Claude-Code-Session-Id: s", "", false, "/s"},
		{"X-Claude-Code-Session-Id: s\nX-Preface-Conversation: c", "", false, "/c"},
		{"Originator: codex_exec\nsession_id: s", "", false, "/s"},
		{"Session-Id: s", "", false, "/"},
	} {
		v, err := readValues(route, &Incoming{Header: headerOf(c.header), Untrusted: c.untrusted}, &inject.Request{Controls: inject.Values{User: c.bodyUser}})
		got := v.User + "/" + v.Conversation
		if e, ok := errors.AsType[*inject.Error](err); ok {
			got = e.Code
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
