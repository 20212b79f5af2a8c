package proxy

import (
	"log/slog"
	"net/http"
	"strings"

	"github.com/preface/preface/config"
	"github.com/preface/preface/internal/admin"
	"github.com/preface/preface/internal/inspector"
	"github.com/preface/preface/proxy/access"
)

func (s *Server) newAdmin() *http.Server {
	page := s.inspector.Handler()
	o := admin.Options{
		Metrics:  s.metrics.Handler(),
		Ready:    func() bool { return !s.draining.Load() },
		Rules:    func() *access.Rules { return s.table.Load().adminRules },
		Loopback: s.adminLoopback,
		Token:    func() config.Secret { return s.table.Load().cfg.AdminToken },
		Keeper:   s.rewriter.Keeper,
		Private:  map[string]http.Handler{"GET /{$}": page, "/inspector/": page},
	}
	guarded := admin.Handler(o)
	// A browser cannot send the token for the page that asks for it. Its files
	// hold no data, so they need only pass the Host and Origin rules.
	files := admin.Handler(admin.Options{
		Metrics: o.Metrics, Ready: o.Ready, Rules: o.Rules, Loopback: true,
		Private: map[string]http.Handler{"GET /{$}": inspector.Files(), inspector.FilesPattern: inspector.Files()},
	})
	return &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if o.Token() != "" && (r.URL.Path == "/" || strings.HasPrefix(r.URL.Path, "/inspector/web/")) {
				files.ServeHTTP(w, r)
			} else {
				guarded.ServeHTTP(w, r)
			}
		}),
		ReadTimeout:    s.waits.header,
		WriteTimeout:   s.waits.stall,
		IdleTimeout:    s.waits.idle,
		MaxHeaderBytes: maxHeader,
		ErrorLog:       slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
}
