package proxy

import (
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/textproto"
	"net/url"
	"slices"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/preface/preface/config"
	"github.com/preface/preface/internal/echo"
	"github.com/preface/preface/proxy/access"
	"github.com/preface/preface/proxy/metrics"
	"github.com/preface/preface/proxy/upstream"
)

// table is a configuration with all that can be worked out from it ahead of a
// request. It never changes, and a request keeps the one it began with.
type table struct {
	cfg               *config.Config
	rules, adminRules *access.Rules
	routes            map[*config.Route]*route
	pools             []pool
}

type route struct {
	*config.Route
	metrics *metrics.Route

	// The rest is zero without an upstream.
	pool    *upstream.Pool
	host    string // for messages
	base    upstream.Base
	key     *upstream.Key   // nil passes the client's on
	headers []byte          // the lines that every request gets, Host first
	sets    map[string]bool // their names
}

// pool is a connection pool and what it was opened for.
type pool struct {
	*upstream.Pool
	origin  string
	roots   *x509.CertPool
	connect time.Duration
}

// Reload puts cfg in use for new requests. If loading it gave err, or it
// cannot be used, the last good configuration stays.
func (s *Server) Reload(cfg *config.Config, err error) {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	if s.draining.Load() {
		return
	}
	if err == nil {
		err = s.swap(cfg)
	}
	if err != nil {
		s.metrics.ReloadFailed()
		s.log.Error("reload failed; keeping the last good config", "error", err)
		return
	}
	s.log.Info("config reloaded")
}

func (s *Server) swap(cfg *config.Config) error {
	old := s.table.Load()
	t := &table{
		cfg:        cfg,
		rules:      access.New(cfg, s.loopback),
		adminRules: access.New(cfg, s.adminLoopback),
		routes:     map[*config.Route]*route{},
	}
	var versions []metrics.Prompt
	for _, c := range cfg.Routes {
		r := &route{Route: c}
		t.routes[c], versions = r, append(versions, metrics.Prompt{Route: c.Name, Version: c.Policy.Prompt.Version()})
		if c.Canary != nil {
			versions = append(versions, metrics.Prompt{Route: c.Name, Version: c.Canary.Version()})
		}
		if c.Upstream == nil {
			continue
		}
		// Checked against the socket, which a reload cannot move.
		if c.Upstream.HoldsKey() && !s.loopback && !t.rules.NeedsKey() {
			return fmt.Errorf("route %q gives a provider key to anyone who can reach %s: list the callers' keys under clients", c.Name, s.Addr())
		}
		if err := t.connect(r, old); err != nil {
			return fmt.Errorf("route %q: %w", c.Name, err)
		}
	}
	for _, r := range t.routes {
		r.metrics = s.metrics.Route(r.Name)
	}
	s.table.Store(t)
	s.metrics.Loaded(versions)
	if old != nil {
		old.closePools(t)
	}
	return nil
}

// connect fills in how r reaches its upstream, on a pool that t or old
// already has if one fits.
func (t *table) connect(r *route, old *table) error {
	up := r.Upstream
	u := up.URL
	if up.Echo {
		u = &url.URL{Scheme: "memory", Host: "echo"}
	} else if u == nil {
		return errors.New("the upstream has no URL")
	}
	r.host, r.base = u.Host, upstream.NewBase(u)
	if up.APIKey != "" {
		r.key = upstream.NewKey(u, string(up.APIKey))
	}
	r.setHeaders(u)

	want := pool{origin: u.Scheme + "://" + upstream.Address(u), roots: up.RootCAs, connect: up.Timeouts.Connect}
	known := t.pools
	if old != nil {
		known = slices.Concat(known, old.pools)
	}
	var err error
	switch i := slices.IndexFunc(known, want.fits); {
	case i >= 0:
		want.Pool = known[i].Pool
	case up.Echo:
		want.Pool = upstream.InMemory(echoServer())
	default:
		want.Pool, err = upstream.Open(u, up.RootCAs, up.Timeouts.Connect)
	}
	r.pool, t.pools = want.Pool, append(t.pools, want)
	return err
}

func (p pool) fits(other pool) bool {
	return p.origin == other.origin && p.connect == other.connect && p.roots.Equal(other.roots)
}

func (r *route) setHeaders(u *url.URL) {
	headers := map[string]string{"Host": u.Host}
	if u.User != nil {
		password, _ := u.User.Password()
		headers["Authorization"] = "Basic " + base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password))
	}
	for name, value := range r.Upstream.Headers {
		headers[textproto.CanonicalMIMEHeaderKey(name)] = string(value)
	}
	r.headers, r.sets = appendHeader(nil, "Host", headers["Host"]), map[string]bool{}
	delete(headers, "Host")
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		r.headers, r.sets[name] = appendHeader(r.headers, name, headers[name]), true
	}
}

// closePools closes the pools that next, which may be nil, does not use.
func (t *table) closePools(next *table) {
	for _, p := range t.pools {
		if next == nil || !slices.ContainsFunc(next.pools, func(kept pool) bool { return kept.Pool == p.Pool }) {
			p.Close()
		}
	}
}

func echoServer() *fasthttp.Server {
	return &fasthttp.Server{
		Handler: func(ctx *fasthttp.RequestCtx) {
			defer func() {
				if recover() != nil {
					ctx.Error("the echo model failed", fasthttp.StatusInternalServerError)
				}
			}()
			echo.Handler(ctx)
		},
		MaxRequestBodySize:           256 << 20,
		DisablePreParseMultipartForm: true,
		ReadBufferSize:               2 * maxHeader,
		NoDefaultServerHeader:        true,
	}
}
