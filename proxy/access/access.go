// Package access decides who may talk to a port: which hosts and origins on
// loopback, and which API keys anywhere.
package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"iter"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
)

// The refusals.
var (
	ErrHost = &inject.Error{Status: http.StatusForbidden, Code: "host_not_allowed",
		Message: "the proxy listens on loopback and does not answer to this Host; add it to allowed_hosts if it is yours"}
	ErrOrigin = &inject.Error{Status: http.StatusForbidden, Code: "origin_not_allowed",
		Message: "the proxy listens on loopback and does not answer web pages; add this Origin to allowed_origins if it is yours"}
	ErrKey = &inject.Error{Status: http.StatusUnauthorized, Code: "invalid_api_key",
		Message: "the API key is missing or is not one of the proxy's clients"}
)

// Rules are one port's rules under one configuration. They are immutable.
type Rules struct {
	loopback       bool
	hosts, origins inject.Globs
	clients        []client
}

type client struct {
	digest [sha256.Size]byte
	tenant string
}

// New returns the rules for a port that is, or is not, bound to loopback.
func New(cfg *config.Config, loopback bool) *Rules {
	r := &Rules{loopback: loopback, hosts: cfg.AllowedHosts, origins: cfg.AllowedOrigins}
	for _, c := range cfg.Clients {
		r.clients = append(r.clients, client{sha256.Sum256([]byte(c.Token)), c.Tenant})
	}
	return r
}

// Check applies the Host and Origin rules. They keep a web page from using
// the visitor's own machine, directly or by pointing its name at 127.0.0.1.
// cors says that the reply should let this origin read it.
func (r *Rules) Check(host, origin string) (cors bool, refusal *inject.Error) {
	if r.loopback && !r.ownHost(host) {
		return false, ErrHost
	}
	if origin == "" {
		return false, nil
	}
	origin = strings.ToLower(origin)
	switch {
	case r.origins.Match(origin):
		return true, nil
	case !r.loopback:
		return false, nil
	case webPage(origin):
		return false, ErrOrigin
	}
	return true, nil
}

// Lists reports whether allowed_origins has origin.
func (r *Rules) Lists(origin string) bool { return r.origins.Match(strings.ToLower(origin)) }

func (r *Rules) ownHost(host string) bool {
	host = strings.ToLower(host)
	name, _, err := net.SplitHostPort(host)
	if err != nil {
		name = strings.Trim(host, "[]")
	}
	name = strings.TrimSuffix(name, ".")
	// No browser omits Host.
	if host == "" || name == "localhost" || strings.HasSuffix(name, ".localhost") {
		return true
	}
	if ip, err := netip.ParseAddr(name); err == nil && ip.Unmap().IsLoopback() {
		return true
	}
	return r.hosts.Match(name) || r.hosts.Match(host)
}

// webPage tells a site from a desktop app, which has a scheme of its own such
// as app:// or vscode-webview://. A sandboxed frame's origin is "null".
func webPage(origin string) bool {
	scheme, host, ok := strings.Cut(origin, "://")
	if scheme == "http" || scheme == "https" {
		return host != "tauri.localhost" // what Tauri apps are called on Windows
	}
	return !ok
}

// NeedsKey reports whether callers must send one of the clients' tokens.
func (r *Rules) NeedsKey() bool { return len(r.clients) > 0 }

// Tenant finds the client whose token is key, in a time that says nothing
// about any token.
func (r *Rules) Tenant(key []byte) (tenant string, ok bool) {
	digest, found := sha256.Sum256(key), -1
	for i := range r.clients {
		found = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(digest[:], r.clients[i].digest[:]), i, found)
	}
	if found < 0 || len(key) == 0 {
		return "", false
	}
	return r.clients[found].tenant, true
}

// CORS yields the headers that let origin read a reply. For a preflight,
// method and headers are what it asks for; otherwise they are empty.
func CORS(origin, method, headers string) iter.Seq2[string, string] {
	all := [][2]string{{"Access-Control-Allow-Origin", origin}, {"Access-Control-Expose-Headers", "*"}}
	if method != "" {
		all = append(all[:1],
			[2]string{"Access-Control-Allow-Methods", method},
			[2]string{"Access-Control-Allow-Headers", headers},
			[2]string{"Access-Control-Allow-Private-Network", "true"},
			[2]string{"Access-Control-Max-Age", "600"})
	}
	return func(yield func(name, value string) bool) {
		for _, h := range all {
			if h[1] != "" && !yield(h[0], h[1]) {
				return
			}
		}
	}
}
