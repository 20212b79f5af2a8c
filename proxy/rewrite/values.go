package rewrite

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
)

const (
	controlPrefix      = "X-Preface-"
	userHeader         = controlPrefix + "User"
	conversationHeader = controlPrefix + "Conversation"
)

func hasPrefixFold(s []byte, prefix string) bool {
	return len(s) >= len(prefix) && equalFold(s[:len(prefix)], prefix)
}

func equalFold(s []byte, t string) bool { return len(s) == len(t) && bytes.EqualFold(s, []byte(t)) }

// Private reports whether a header is for preface alone, and must not reach the provider.
func Private(route *config.Route, name []byte) bool {
	named := func(s config.Source) bool { return equalFold(name, s.Header) }
	return hasPrefixFold(name, controlPrefix) || slices.ContainsFunc(route.User, named) || slices.ContainsFunc(route.Conversation, named)
}

// KeyHeaders may carry a caller's API key. They are in canonical form, and the first that is set counts.
var KeyHeaders = []string{"X-Api-Key", "Api-Key", "X-Goog-Api-Key", "Authorization"}

// Credential returns the caller's API key, whichever header carries it.
func Credential(h *fasthttp.RequestHeader) []byte {
	for _, name := range KeyHeaders {
		if key := h.PeekCanonical([]byte(name)); len(key) > 0 {
			if hasPrefixFold(key, "Bearer ") {
				key = bytes.TrimSpace(key[len("Bearer "):])
			}
			return key
		}
	}
	return nil
}

// readValues adds what the headers ask for to req.Controls. A header beats the body, since
// a gateway in front may set headers that its own callers must not override.
func readValues(route *config.Route, in *Incoming, req *inject.Request) (v *inject.Values, err error) {
	v = &req.Controls
	v.Now = in.Now
	var session string
	for name, value := range in.Header.All() {
		switch {
		case hasPrefixFold(name, controlPrefix):
			if err := setControl(v, route.Policy.Prompt, string(name[len(controlPrefix):]), value); err != nil {
				return v, err
			}
		case equalFold(name, "X-Claude-Code-Session-Id"):
			v.Agent, session = true, string(value)
		case isAgentHeader(name, value):
			v.Agent = true
		}
	}
	if v.User, err = identify(route.User, in, userHeader, v.User); err != nil {
		return v, err
	}
	if v.Conversation, err = identify(route.Conversation, in, conversationHeader, v.Conversation); err != nil {
		return v, err
	}
	if v.User != "" && in.Untrusted {
		return v, &inject.Error{Status: http.StatusUnauthorized, Code: "unknown_client", Message: "only the callers listed in clients may name a user"}
	}
	// A coding agent's login token changes within a session, so the session's id is the better key.
	if v.Agent && v.Conversation == "" {
		v.Conversation = cmp.Or(session, string(in.Header.Peek("Session-Id")), string(in.Header.Peek("Session_id")))
	}
	return v, nil
}

// isAgentHeader recognises Claude Code, Codex and opencode.
func isAgentHeader(name, value []byte) bool {
	if equalFold(name, "User-Agent") || equalFold(name, "Originator") {
		return hasPrefixFold(value, "claude-cli/") || hasPrefixFold(value, "codex") || hasPrefixFold(value, "opencode")
	}
	return hasPrefixFold(name, "X-Claude-Code-") || hasPrefixFold(name, "X-Codex-") || hasPrefixFold(name, "X-Opencode-")
}

func setControl(v *inject.Values, prompt *inject.Prompt, name string, raw []byte) error {
	text, err := headerText(controlPrefix+name, raw)
	if err != nil {
		return err
	}
	spelled, isVar := strings.CutPrefix(strings.ToLower(name), "var-")
	switch declared, ok := prompt.VarName(spelled); {
	case isVar && !ok:
		return inject.UnknownVar(spelled)
	case isVar:
		return v.SetVar(declared, text)
	case text != "":
		_, err = v.Set(spelled, text)
	}
	return err
}

// headerText decodes a value for clients that can send only ASCII. Without the prefix, a % is a %.
func headerText(name string, raw []byte) (string, error) {
	const prefix = "UTF-8''"
	if !hasPrefixFold(raw, prefix) {
		return string(raw), nil
	}
	text, err := url.PathUnescape(string(raw[len(prefix):]))
	if err != nil {
		message := fmt.Sprintf("%.60s starts with %s but has a %% that is not followed by two hex digits", name, prefix)
		return "", &inject.Error{Status: http.StatusBadRequest, Code: "invalid_control", Message: message}
	}
	return text, nil
}

// identify returns the first id that sources hold. control is the value of
// preface's own header, or of its twin in the body, and counts only where sources list that header.
func identify(sources []config.Source, in *Incoming, header, control string) (id string, err error) {
	for _, s := range sources {
		switch {
		case strings.EqualFold(s.Header, header):
			id = control
		case s.Header != "":
			if id, err = headerText(s.Header, in.Header.Peek(s.Header)); err != nil {
				return "", err
			}
		default:
			switch found := gjson.GetBytes(in.Body, s.Body); found.Type {
			case gjson.String:
				id = found.Str
			case gjson.Number:
				id = found.Raw
			default:
				continue
			}
		}
		if id = strings.TrimSpace(id); id != "" && !isPlaceholder(id) {
			return id, nil
		}
	}
	return "", nil
}

// isPlaceholder reports whether a client sent its own template unexpanded. Every one of its users would share that id.
func isPlaceholder(s string) bool {
	_, after, ok := strings.Cut(s, "{{")
	return ok && strings.Contains(after, "}}")
}
