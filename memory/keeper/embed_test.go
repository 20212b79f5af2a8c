package keeper

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// topics is an endpoint whose vectors say which topics a text has words of.
// The model "b" orders them the other way round.
type topics struct {
	url   string
	fault atomic.Pointer[http.HandlerFunc]
	calls atomic.Int64
}

func newTopics(t *testing.T) *topics {
	e := &topics{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e.calls.Add(1)
		var body struct {
			Model string
			Input []string
		}
		if json.NewDecoder(r.Body).Decode(&body) != nil || r.URL.Path != "/v1/embeddings" || r.Header.Get("Authorization") != "Bearer k3y" {
			t.Errorf("a bad request to %s", r.URL.Path)
		}
		if fault := e.fault.Load(); fault != nil {
			(*fault)(w, r)
			return
		}
		type item struct {
			Index     int       `json:"index"`
			Embedding []float32 `json:"embedding"`
		}
		var data []item
		for i, text := range slices.Backward(body.Input) {
			if len(text) > 500 {
				http.Error(w, "too long", http.StatusBadRequest)
				return
			}
			vector := []float32{0, 0, 0.1}
			for topic, words := range [][]string{{"beagle", "pet"}, {"welder", "profession"}} {
				if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) }) {
					vector[topic] = 1
				}
			}
			if body.Model == "b" {
				slices.Reverse(vector)
			}
			data = append(data, item{i, vector})
		}
		_ = json.NewEncoder(w).Encode(map[string][]item{"data": data})
	}))
	t.Cleanup(server.Close)
	e.url = server.URL
	return e
}

func embeddingsAt(url, model string) string {
	return `memory: {embeddings: {url: "` + url + `", model: ` + model + `, api_key_env: KEY}}`
}

func (r rig) awaitVectors(model string) {
	r.t.Helper()
	eventually(r.t, "vectors from "+model, func() bool {
		pending, err := r.vault.Unembedded(r.t.Context(), model, 1)
		return err == nil && len(pending) == 0
	})
}

func TestVectorsFindWhatWordsMissAndSurviveAChangeOfModel(t *testing.T) {
	e, r := newTopics(t), start(t, "")
	r.add(sam, "dog", "Adopted a beagle", "job", "Became a welder. "+strings.Repeat("So it goes. ", 300), "trip", "Flew to Lima")
	equal(t, "by words", r.recalled(sam, "my pet"), nil)
	for _, model := range []string{"a", "b"} {
		r.Reload(loadConfig(t, embeddingsAt(e.url, model)))
		r.awaitVectors(model)
		equal(t, "with model "+model, r.recalled(sam, "my pet"), []string{"dog"})
		equal(t, "a text too long for the model", r.recalled(sam, "my profession"), []string{"job"})
	}
	equal(t, "episodes", len(r.texts(sam)), 3)
}

func TestRecallGoesByWordsWhileTheEndpointFails(t *testing.T) {
	for name, fault := range map[string]http.HandlerFunc{
		"slow":     func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"refusing": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) },
		"short":    func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(`{"data":[]}`)) },
		"gone":     func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newTopics(t)
			r := start(t, embeddingsAt(e.url, "a"))
			r.add(sam, "dog", "Adopted a beagle", "trip", "Flew to Lima")
			r.awaitVectors("a")
			equal(t, "before", r.recalled(sam, "my pet"), []string{"dog"})

			e.fault.Store(&fault)
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			got, err := r.Look(ctx, r.m, sam, "beagle", nil, may)
			check(t, err)
			equal(t, "recalled", len(got.Episodes), 1)
			if r.embedAfter.Add(int64(time.Hour)) < time.Now().UnixNano() {
				t.Fatal("the endpoint is not rested")
			}
			calls := e.calls.Load()
			equal(t, "while it rests", r.recalled(sam, "beagle"), []string{"dog"})
			equal(t, "calls", e.calls.Load(), calls)

			e.fault.Store(nil)
			r.embedAfter.Store(time.Now().UnixNano())
			equal(t, "after its rest", r.recalled(sam, "my pet"), []string{"dog"})
		})
	}
}

func TestEpisodesWrittenDuringAnOutageAreEmbeddedAfterIt(t *testing.T) {
	e := newTopics(t)
	e.fault.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		e.fault.Store(nil)
		w.WriteHeader(http.StatusServiceUnavailable)
	})))
	r := start(t, embeddingsAt(e.url, "a"))
	r.add(sam, "dog", "Adopted a beagle", "trip", "Flew to Lima")
	r.awaitVectors("a")
	equal(t, "recalled", r.recalled(sam, "my pet"), []string{"dog"})
}
