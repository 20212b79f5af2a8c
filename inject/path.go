package inject

import (
	"net/url"
	"slices"
	"strings"
)

// Kind says what preface does with a path.
type Kind int

const (
	// Other paths are relayed.
	Other Kind = iota
	// Generate asks a model for a reply.
	Generate
	// Count carries a conversation without adding a turn to it. It gets the same rewrite, and nothing is recorded.
	Count
	// Unsupported is chat-like but in a format that preface cannot rewrite.
	Unsupported
)

// Endpoint is what a path says about its request.
type Endpoint struct {
	Kind Kind
	// API is never nil. For other paths it is the best guess, for the shape of errors.
	API *API
	// Model and Stream are set where the path, not the body, carries them.
	Model  string
	Stream bool

	vertex  bool
	compact bool
}

// Classify reads a raw path, without its query. It goes by the path's end, so
// any prefix works, and takes every spelling that some server would.
func Classify(rawPath string) Endpoint {
	var buf [16]string
	segments := appendSegments(buf[:0], rawPath)
	// fromEnd(0) is the last segment.
	fromEnd := func(i int) string {
		if i >= len(segments) {
			return ""
		}
		return strings.ToLower(segments[len(segments)-1-i])
	}
	last, before := fromEnd(0), fromEnd(1)
	switch {
	case last == "completions" && before == "chat":
		e := Endpoint{Kind: Generate, API: Chat}
		if fromEnd(3) == "deployments" {
			e.Model = segments[len(segments)-3]
		}
		return e
	case last == "input_tokens" && before == "completions":
		return Endpoint{Kind: Count, API: Chat}
	case last == "responses":
		return Endpoint{Kind: Generate, API: Responses}
	case before == "responses" && (last == "input_tokens" || last == "compact"):
		return Endpoint{Kind: Count, API: Responses, compact: last == "compact"}
	case last == "messages" && fromEnd(2) != "threads":
		return Endpoint{Kind: Generate, API: Anthropic}
	case before == "messages" && last == "count_tokens":
		return Endpoint{Kind: Count, API: Anthropic}
	case before == "messages" && last == "batches":
		return Endpoint{Kind: Unsupported, API: Anthropic}
	case last == "chat" && (before == "v1" || before == "v2"):
		return Endpoint{Kind: Unsupported, API: Chat}
	case last == "chat":
		return Endpoint{Kind: Generate, API: Ollama}
	case last == "interactions":
		return Endpoint{Kind: Unsupported, API: Gemini}
	case slices.Contains(bedrockVerbs, last) && slices.ContainsFunc(segments, func(s string) bool { return strings.EqualFold(s, "model") }):
		return Endpoint{Kind: Unsupported, API: Anthropic}
	}
	if colon := strings.LastIndexByte(last, ':'); colon >= 0 {
		model := segments[len(segments)-1]
		vertex := slices.Contains(segments, "publishers") || slices.Contains(segments, "locations")
		e := Endpoint{API: Gemini, Model: model[:strings.LastIndexByte(model, ':')], vertex: vertex}
		return e.withVerb(last[colon+1:], fromEnd(2))
	}
	switch {
	case slices.Contains(segments, "messages") && fromEnd(2) != "threads":
		return Endpoint{API: Anthropic}
	case slices.Contains(segments, "v1beta") && !slices.Contains(segments, "openai"):
		return Endpoint{API: Gemini}
	case before == "api":
		return Endpoint{API: Ollama}
	}
	return Endpoint{API: Chat}
}

var bedrockVerbs = []string{"invoke", "invoke-with-response-stream", "converse", "converse-stream"}

// withVerb completes a Google endpoint, whose path ends in model:verb.
func (e Endpoint) withVerb(verb, publisher string) Endpoint {
	e.Stream = strings.HasPrefix(verb, "stream")
	switch verb {
	case "generatecontent", "streamgeneratecontent":
		e.Kind = Generate
	case "counttokens":
		e.Kind = Count
	case "batchgeneratecontent":
		e.Kind = Unsupported
	case "rawpredict", "streamrawpredict":
		switch {
		case publisher == "anthropic" && e.Model == "count-tokens":
			e.Kind, e.API, e.Model = Count, Anthropic, ""
		case publisher == "anthropic":
			e.Kind, e.API = Generate, Anthropic
		case publisher == "mistralai":
			e.Kind, e.API = Generate, Chat
		default:
			e.Kind = Unsupported
		}
	}
	return e
}

// NormalPath returns a raw path as the most lenient server would read it.
func NormalPath(rawPath string) string { return "/" + strings.Join(appendSegments(nil, rawPath), "/") }

// appendSegments splits a path as the most lenient server would: escapes
// decoded, backslashes as slashes, dot segments resolved and parameters dropped.
func appendSegments(segments []string, path string) []string {
	// Each proxy on the way may decode once more.
	for range 3 {
		path = percentDecode(path)
	}
	for segment := range strings.FieldsFuncSeq(path, func(c rune) bool { return c == '/' || c == '\\' }) {
		if end := strings.IndexAny(segment, ";?#\x00"); end >= 0 {
			segment = segment[:end]
		}
		if segment == ".." {
			segments = segments[:max(len(segments)-1, 0)]
		} else if segment = strings.Trim(segment, ". \t\r\n"); segment != "" {
			segments = append(segments, segment)
		}
	}
	return segments
}

// percentDecode decodes the valid escapes in s and, unlike url.PathUnescape, keeps the rest.
func percentDecode(s string) string {
	if !strings.Contains(s, "%") {
		return s
	}
	var b strings.Builder
	for i := 0; i < len(s); i++ {
		if s[i] == '%' && i+3 <= len(s) {
			if decoded, err := url.PathUnescape(s[i : i+3]); err == nil {
				b.WriteString(decoded)
				i += 2
				continue
			}
		}
		b.WriteByte(s[i])
	}
	return b.String()
}
