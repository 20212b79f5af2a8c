package inspector

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/preface/preface/internal/admin"
	"github.com/preface/preface/proxy/access"
)

func TestNoOtherOriginMayReadTheInspector(t *testing.T) {
	i := start(t, true, "allowed_origins: ['https://chat.example.com']")
	diff := i.breakFor(t, "sam")
	port := admin.Handler(admin.Options{
		Metrics: http.NotFoundHandler(), Loopback: true,
		Rules:   func() *access.Rules { return access.New(i.Config(), true) },
		Private: map[string]http.Handler{"/inspector/": i.Handler()},
	})
	for _, origin := range []string{"https://chat.example.com", "https://other.example", "chrome-extension://a", "file://", "null"} {
		for path, method := range map[string]string{"conversations": "GET", diff: "GET", "preview": "POST"} {
			w, r := httptest.NewRecorder(), httptest.NewRequest(method, "http://127.0.0.1:8485/inspector/"+path, nil)
			r.Header.Set("Origin", origin)
			port.ServeHTTP(w, r)
			if w.Header().Get("Access-Control-Allow-Origin") != "" {
				t.Errorf("%s may read %s", origin, path)
			}
		}
	}
}
