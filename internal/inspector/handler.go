package inspector

import (
	"embed"
	"encoding/json"
	"errors"
	"mime"
	"net/http"
	"path"

	"github.com/preface/preface/inject"
)

//go:embed web
var web embed.FS

// policy allows the page's own files and calls, and no way to turn a string into markup or code.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes does not depend on the machine's own table, which may give scripts a type that browsers refuse.
var contentTypes = map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

// Handler serves the page at /, and its files and data under /inspector/. It must be guarded.
func (i *Inspector) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", Files())
	mux.Handle(FilesPattern, Files())
	mux.Handle("GET /inspector/setup", answer(i.setup))
	mux.Handle("GET /inspector/overview", answer(i.overview))
	mux.Handle("GET /inspector/conversations", answer(i.conversations))
	mux.Handle("GET /inspector/conversations/{thread}", answer(i.conversation))
	mux.Handle("GET /inspector/diff/{serial}", answer(i.diff))
	mux.Handle("POST /inspector/preview", answer(i.preview))
	return mux
}

// FilesPattern is where the page looks for its scripts and styles.
const FilesPattern = "GET /inspector/web/{file}"

// Files serves the page at "GET /{$}" and its files at FilesPattern. They are the
// same in every copy of preface and hold no data. A browser cannot send a bearer
// token for them, so they must be reachable without one: the page then asks for it.
func Files() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := path.Base(r.URL.Path)
		if name == "/" {
			name = "index.html"
		}
		content, err := web.ReadFile("web/" + name)
		if err != nil {
			http.NotFound(w, r)
			return
		}
		setHeaders(w, contentTypes[path.Ext(name)])
		_, _ = w.Write(content) // only a browser that has left makes it fail
	})
}

func setHeaders(w http.ResponseWriter, contentType string) {
	h := w.Header()
	h.Set("Content-Type", mime.FormatMediaType(contentType, map[string]string{"charset": "utf-8"}))
	h.Set("Content-Security-Policy", policy)
	// An origin that may call the proxy is not thereby let into other users' requests.
	h.Del("Access-Control-Allow-Origin")
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin")
}

// answer sends what serve returns as JSON, and a failure in the shape of the admin API's.
func answer[T any](serve func(*http.Request) (T, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := serve(r)
		setHeaders(w, "application/json")
		if err == nil {
			_ = json.NewEncoder(w).Encode(body) // only a browser that has left makes it fail
			return
		}
		refusal, ok := errors.AsType[*inject.Error](err)
		if !ok {
			refusal = refuse(http.StatusInternalServerError, "failed", err.Error())
		}
		w.WriteHeader(refusal.Status)
		_ = json.NewEncoder(w).Encode(map[string]map[string]string{"error": {"code": refusal.Code, "message": refusal.Message}})
	})
}

func refuse(status int, code, message string) *inject.Error {
	return &inject.Error{Status: status, Code: code, Message: message}
}

func badRequest(message string) error {
	return refuse(http.StatusBadRequest, "invalid_request", message)
}
