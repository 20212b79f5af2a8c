// Package admin serves the admin port: metrics and probes.
package admin

import (
	"fmt"
	"net/http"

	"github.com/preface/preface/proxy/access"
)

// Options say where the handler gets its answers.
type Options struct {
	Metrics http.Handler
	// Ready reports whether the proxy takes new requests.
	Ready func() bool
	// Rules returns the port's current access rules.
	Rules func() *access.Rules
}

// Handler serves /metrics, /healthz and /readyz, which need no key.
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
	return guard(o.Rules, mux)
}

// guard applies the Host and Origin rules, and answers preflights.
func guard(rules func() *access.Rules, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		cors, refusal := rules().Check(r.Host, origin)
		if refusal != nil {
			http.Error(w, refusal.Message, refusal.Status)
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
