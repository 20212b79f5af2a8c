// Package admin serves the admin port: metrics and probes for anyone who
// reaches it, and the memory API for the operator.
package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"strings"

	"github.com/preface/preface/config"
	"github.com/preface/preface/memory/keeper"
	"github.com/preface/preface/proxy/access"
)

// Options say where the handler gets its answers.
type Options struct {
	Metrics http.Handler
	// Ready reports whether the proxy takes new requests.
	Ready func() bool
	// Rules returns the port's current access rules.
	Rules func() *access.Rules

	// Loopback says that only this machine can reach the port. Otherwise all
	// that is private is off unless there is a token.
	Loopback bool
	// Token returns the key to all that is private, or "". It may be nil.
	Token func() config.Secret
	// Keeper serves /v1/users/. If it is nil, there is no such API.
	Keeper *keeper.Keeper
	// Private holds more handlers, by [http.ServeMux] pattern, that are guarded as the API is.
	Private map[string]http.Handler
}

// Handler serves the port. Only /metrics, /healthz and /readyz need no key.
func Handler(o Options) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", o.Metrics)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !o.Ready() {
			http.Error(w, "draining", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	for pattern, handler := range o.Private {
		mux.Handle(pattern, o.private(handler))
	}
	users := o.private(api{o.Keeper})
	return guard(o.Rules, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The mux would redirect a delete of /v1/users//profile to the user "profile".
		if o.Keeper != nil && strings.HasPrefix(r.URL.Path, usersPath) {
			users.ServeHTTP(w, r)
		} else {
			mux.ServeHTTP(w, r)
		}
	}))
}

// private lets only the operator reach next.
func (o Options) private(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var token config.Secret
		if o.Token != nil {
			token = o.Token()
		}
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		switch origin := foreignOrigin(r); {
		case token == "" && origin != "" && o.Loopback && !o.Rules().Lists(origin):
			// A desktop app or a browser extension may chat, but not read everyone's memory.
			w.Header().Del("Access-Control-Allow-Origin")
			fail(w, &Error{access.ErrOrigin.Status, access.ErrOrigin.Code, access.ErrOrigin.Message})
		case token == "" && !o.Loopback:
			fail(w, &Error{http.StatusForbidden, "api_off", "the admin port is open beyond loopback, so this is off until preface is started with PREFACE_ADMIN_TOKEN"})
		case token != "" && !bears(r, token):
			w.Header().Set("WWW-Authenticate", "Bearer")
			fail(w, &Error{http.StatusUnauthorized, "invalid_token", "the admin token is missing or wrong; send it as Authorization: Bearer TOKEN"})
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// bears compares in a time that says nothing about the token.
func bears(r *http.Request, token config.Secret) bool {
	scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got, want := sha256.Sum256([]byte(strings.TrimSpace(key))), sha256.Sum256([]byte(token))
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// foreignOrigin returns the request's Origin, unless that is a page of this port's own.
func foreignOrigin(r *http.Request) string {
	if origin := r.Header.Get("Origin"); origin != "http://"+r.Host {
		return origin
	}
	return ""
}

// guard applies the Host and Origin rules, and answers preflights.
func guard(rules func() *access.Rules, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := foreignOrigin(r)
		cors, refusal := rules().Check(r.Host, origin)
		if refusal != nil {
			fail(w, &Error{refusal.Status, refusal.Code, refusal.Message})
			return
		}
		if cors {
			var method string
			if r.Method == http.MethodOptions {
				method = r.Header.Get("Access-Control-Request-Method")
			}
			for name, value := range access.CORS(origin, method, r.Header.Get("Access-Control-Request-Headers")) {
				w.Header().Set(name, value)
			}
			w.Header().Add("Vary", "Origin")
			if method != "" {
				w.WriteHeader(http.StatusNoContent)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}
