package upstream

import (
	"bytes"
	"net/url"
	"strings"

	"github.com/preface/preface/inject"
)

// Base joins a client's request target to an upstream URL.
type Base struct {
	path  string // raw, with no trailing slash
	query string
	own   map[string]bool // the names in query
	// versioned says that path stands in for the client's version segment.
	versioned bool
	azure     bool
}

// NewBase reads an upstream URL as an SDK would be given it.
func NewBase(u *url.URL) Base {
	b := Base{
		path:  strings.TrimRight(u.EscapedPath(), "/"),
		query: u.RawQuery,
		own:   map[string]bool{},
		azure: providerOf(u) == azure,
	}
	for name := range u.Query() {
		b.own[name] = true
	}
	// ChatGPT's backend and Azure's deployments have no version in their paths, and take none.
	b.versioned = strings.Contains(b.path, "/backend-api/") || strings.Contains(b.path, "/openai/deployments/")
	for segment := range strings.SplitSeq(b.path, "/") {
		b.versioned = b.versioned || isVersion(segment)
	}
	return b
}

// isVersion accepts v1, v4, v1beta and v1beta1, but not v2-proxy or videos.
func isVersion(segment string) bool {
	const digits = "0123456789"
	number, ok := strings.CutPrefix(segment, "v")
	stage := strings.TrimLeft(number, digits)
	if !ok || stage == number {
		return false
	}
	stage = strings.TrimRight(stage, digits)
	return stage == "" || stage == "alpha" || stage == "beta"
}

// AppendTarget appends the path and query to send for a client's raw ones.
// The URL's own parameters replace the client's of the same name, and dropKey
// removes the client's ?key=.
func (b *Base) AppendTarget(dst []byte, path string, query []byte, dropKey bool) []byte {
	base, rest := b.split(path)
	if base == "" && rest == "" {
		rest = "/"
	}
	dst = append(append(dst, base...), rest...)

	separator := byte('?')
	if len(query) > 0 {
		for pair := range bytes.SplitSeq(query, []byte("&")) {
			if dropKey || b.query != "" {
				if name, _ := Parameter(pair); b.own[name] || dropKey && name == "key" {
					continue
				}
			}
			dst, separator = append(append(dst, separator), pair...), '&'
		}
	}
	if b.query != "" {
		dst = append(append(dst, separator), b.query...)
	}
	return dst
}

// Escapes reports whether dot segments in a client's path, however they are
// spelled, would lead out of the URL's own path.
func (b *Base) Escapes(path string) bool {
	if b.path == "" || !strings.ContainsAny(path, ".%") {
		return false
	}
	base, rest := b.split(path)
	if base == "" && strings.HasPrefix(rest, b.path+"/") {
		base, rest = b.path, rest[len(b.path):]
	}
	root := strings.TrimSuffix(inject.NormalPath(base), "/")
	return !strings.HasPrefix(inject.NormalPath(base+rest)+"/", root+"/")
}

// split returns the two parts of the path to send.
func (b *Base) split(path string) (base, rest string) {
	first, _, _ := strings.Cut(strings.TrimLeft(path, "/"), "/")
	switch {
	case b.azure && first == "openai" && (b.path == "/openai" || strings.HasPrefix(b.path, "/openai/")):
		return "", path // an Azure SDK writes the whole path itself
	case b.azure && b.path == "" && isVersion(first):
		return "/openai", path
	case !b.versioned:
		return b.path, path
	case isVersion(first):
		return b.path, strings.TrimLeft(path, "/")[len(first):]
	case strings.HasPrefix(path, b.path) && strings.HasPrefix(path[len(b.path):], "/"):
		return "", path // as a client that knows /backend-api/codex or /openai/v1 sends it
	}
	return b.path, path
}

// Parameter decodes one name=value pair of a query. What is malformed is "".
func Parameter(pair []byte) (name, value string) {
	name, value, _ = strings.Cut(string(pair), "=")
	name, _ = url.QueryUnescape(name)
	value, _ = url.QueryUnescape(value)
	return name, value
}
