package ledgertest

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/preface/preface/inject"
)

// A helper is the model "small", which preface itself asks. Other requests go to next.
type helper struct {
	next http.Handler

	mu    sync.Mutex
	reply string // empty fails
	// gate, if set, holds each answer until it is closed.
	gate  chan struct{}
	asked []question
}

type question struct{ target, key, body string }

func (h *helper) answers(reply string, gate chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reply, h.gate = reply, gate
}

func (h *helper) questions() []question {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.asked)
}

func (h *helper) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	if !bytes.Contains(body, []byte(`"model":"small"`)) && !strings.Contains(req.URL.Path, "/small:") {
		req.Body = io.NopCloser(bytes.NewReader(body))
		h.next.ServeHTTP(w, req)
		return
	}
	h.mu.Lock()
	h.asked = append(h.asked, question{req.RequestURI, req.Header.Get("Authorization"), string(body)})
	reply, gate := h.reply, h.gate
	h.mu.Unlock()
	if gate != nil {
		select {
		case <-gate:
		case <-req.Context().Done():
		}
	}
	if reply == "" {
		refuse(w, http.StatusInternalServerError, "overloaded")
		return
	}
	respond(w, inject.Classify(req.URL.Path).API, message{role: "assistant", text: reply}, answer{})
}

// until waits for background work.
func (w *world) until(what string, done func() bool) {
	w.t.Helper()
	for start := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > 30*time.Second {
			w.t.Fatalf("still waiting for %s", what)
		}
	}
}
