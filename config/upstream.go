package config

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"github.com/preface/preface/inject"
)

// upstreamSettings is an upstream as written.
type upstreamSettings struct {
	url      node
	override node // --upstream, unless a route has its own URL
	private  privateSettings
}

// privateSettings were written for one URL, and never follow a request to another.
type privateSettings struct{ key, headers, ca node }

func (u upstreamSettings) named() bool { return u.url.given() || u.override.given() }

func sameURL(a, b node) bool {
	return a.given() && b.given() && strings.TrimRight(a.Value, "/") == strings.TrimRight(b.Value, "/")
}

func (s *settings) readUpstream(n node) {
	var address node
	var own privateSettings
	if n.Kind == yaml.ScalarNode && !n.null() {
		address = n
	} else {
		timeouts := &s.route.timeouts
		fields{
			"url":          keep(&address),
			"api_key_env":  keep(&own.key),
			"headers":      keep(&own.headers),
			"ca_file":      keep(&own.ca),
			"stream_usage": set(&s.route.Policy.StreamUsage, node.boolean),
			"timeouts": fields{
				"connect":    set(&timeouts.Connect, node.duration),
				"first_byte": set(&timeouts.FirstByte, node.duration),
				"idle":       set(&timeouts.Idle, node.duration),
			}.read,
		}.read(n)
	}
	u := &s.upstream
	if address.given() {
		if !sameURL(address, u.url) {
			u.private = privateSettings{}
		}
		u.url, u.override = address, node{}
	}
	if own.key.given() {
		u.private.key = own.key
	}
	if own.headers.given() {
		u.private.headers = own.headers
	}
	if own.ca.given() {
		u.private.ca = own.ca
	}
}

// upstream builds s, or returns nil if it has no URL.
func (l *loader) upstream(s upstreamSettings) *Upstream {
	if s.override.given() {
		if s.url.given() && !sameURL(s.url, s.override) {
			s.url.upstream() // a mistake in the file is still a mistake
			for _, n := range s.private.written() {
				l.cfg.Warnings = append(l.cfg.Warnings, fmt.Sprintf("%s is not used: %s names another URL than the file does", n.name, s.override.name))
			}
			s.private = privateSettings{}
		}
		s.url = s.override
	}
	if !s.url.given() {
		for _, n := range s.private.written() {
			if !l.flags.Offline {
				n.fail("has no URL to go with", "set url beside it, or pass --upstream")
			}
		}
		return nil
	}

	u := s.url.upstream()
	if u.URL != nil && urlHoldsKey(u.URL) {
		l.holdKey(s.url)
	}
	if n := s.private.key; n.given() && !n.null() {
		u.APIKey = n.secret()
		l.holdKey(n)
	}
	if n := s.private.headers; n.given() {
		u.Headers = map[string]Secret{}
		n.headers(func(name string, value node) {
			u.Headers[name] = value.upstreamHeader(name)
			if credentialName.MatchString(name) {
				l.holdKey(value)
			}
		})
	}
	if n := s.private.ca; n.given() && !n.null() && !l.flags.Offline {
		u.RootCAs = n.certificates()
	}
	return u
}

func (p privateSettings) written() []node {
	return slices.DeleteFunc([]node{p.key, p.headers, p.ca}, func(n node) bool { return !n.given() || n.null() })
}

func (l *loader) holdKey(n node) {
	if l.cfg.keyAt == nil {
		l.cfg.keyAt = new(n.problem(n.name, ""))
	}
}

// credentialName matches the headers and query parameters that providers and
// gateways take keys in. It errs towards yes.
var credentialName = regexp.MustCompile(`(?i)auth|key|token|secret|passw|credential|cookie|jwt|signature|^sig$|^code$`)

func urlHoldsKey(u *url.URL) bool {
	for name := range u.Query() {
		if credentialName.MatchString(name) {
			return true
		}
	}
	return u.User != nil
}

// HoldsKey reports whether u has a credential of its own, so that a caller needs none.
func (u *Upstream) HoldsKey() bool {
	for name := range u.Headers {
		if credentialName.MatchString(name) {
			return true
		}
	}
	return u.APIKey != "" || u.URL != nil && urlHoldsKey(u.URL)
}

// literal reads a value that people expect a shell's ${NAME} to work in.
func (n node) literal() string {
	s := n.word()
	if strings.Contains(s, "${") {
		n.fail("holds ${...}, which is not expanded", "pass a key with api_key_env, and a URL with PREFACE_UPSTREAM")
		return ""
	}
	return s
}

func (n node) upstream() *Upstream {
	s := n.literal()
	if s == "" || strings.EqualFold(s, "echo") {
		return &Upstream{Echo: true}
	}
	u, err := ParseURL(s)
	if err != nil {
		n.fail(err.Error(), "give the base URL that an SDK would take, such as https://api.openai.com/v1, or echo")
	} else if inject.Classify(u.EscapedPath()).Kind == inject.Generate {
		n.fail("is the URL of one endpoint", "leave out the end of its path, as in https://api.openai.com/v1")
	}
	return &Upstream{URL: u}
}

// ParseURL reads a provider's base URL. An error is the rest of a sentence
// about it, and does not quote it.
func ParseURL(s string) (*url.URL, error) {
	u, err := url.Parse(s)
	switch {
	case !strings.HasPrefix(strings.ToLower(s), "http://") && !strings.HasPrefix(strings.ToLower(s), "https://"):
		return nil, errors.New("must start with http:// or https://")
	case err != nil || u.Hostname() == "" || u.Fragment != "" || strings.ContainsFunc(s, unicode.IsSpace):
		return nil, errors.New("is not a valid URL")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return nil, errors.New("has a port outside 1 to 65535")
	}
	u.Host = strings.ToLower(u.Host)
	return u, nil
}

// framing lists the headers that describe one hop's bytes.
var framing = []string{"Connection", "Content-Encoding", "Content-Length", "Te", "Trailer", "Transfer-Encoding", "Upgrade"}

func (n node) upstreamHeader(name string) Secret {
	value := n.literal()
	if slices.Contains(framing, name) {
		n.fail("cannot be set", "preface writes this header itself")
	} else if strings.ContainsFunc(value, unicode.IsControl) {
		n.fail("holds a line break or another control character", "a header's value is one line")
	}
	return Secret(value)
}

// certificates reads a PEM file and adds it to the system's authorities.
func (n node) certificates() *x509.CertPool {
	path := n.path()
	if path == "" {
		return nil
	}
	pem, err := n.l.files.readText(path)
	if err != nil {
		n.report(fmt.Sprintf("%s: cannot read %s: %v", n.name, path, err), n.pathHint())
		return nil
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if !pool.AppendCertsFromPEM(pem) {
		n.report(fmt.Sprintf("%s: %s holds no certificate", n.name, path), "it must be PEM, with a BEGIN CERTIFICATE line")
	}
	return pool
}

func (n node) pathHint() string {
	if n.file == "" {
		return ""
	}
	return "paths are relative to the config file"
}
