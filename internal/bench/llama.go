package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"sync/atomic"

	"github.com/tidwall/gjson"
)

// A llama is a llama-server with one slot, which caches only its last prompt.
type llama struct {
	*process
	url string
}

func startLlama(ctx context.Context, dir, model string) (*llama, error) {
	model, err := filepath.Abs(model)
	if err != nil {
		return nil, err
	}
	addr, err := freeAddr()
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(addr)
	p, err := start(dir, exec.Command("llama-server", "--model", model, "--host", host, "--port", port,
		"--ctx-size", "65536", "--parallel", "1", "--threads", "1", "--predict", "1", "--flash-attn", "on",
		"--jinja", "--no-webui", "--offline", "--cache-ram", "0",
		"--slot-save-path", dir)) // without this, a slot cannot be erased either
	if err != nil {
		return nil, fmt.Errorf("%w\nhint: conda-forge's llama.cpp package has it", err)
	}
	l := &llama{p, "http://" + addr}
	if err := p.await(ctx, func() error { return l.forget(ctx) }); err != nil {
		return nil, fmt.Errorf("start llama-server: %w", err)
	}
	return l, nil
}

// forget empties the prompt cache.
func (l *llama) forget(ctx context.Context) error {
	_, _, err := post(ctx, l.url+"/slots/0?action=erase", nil)
	return err
}

// A shim stands before llama.cpp. It forwards each request untouched, and
// answers with llama.cpp's usage and the recorded message. The next request
// then holds the reply that the proxy relayed, as it would with a real model.
type shim struct {
	model  *llama
	answer atomic.Pointer[json.RawMessage]
}

func (s *shim) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err == nil {
		body, _, err = post(r.Context(), s.model.url+r.URL.Path, body)
	}
	if err != nil {
		http.Error(w, "llama-server: "+err.Error(), http.StatusBadGateway)
		return
	}
	answer, finish := *s.answer.Load(), "stop"
	if gjson.GetBytes(answer, "tool_calls.0").Exists() {
		finish = "tool_calls"
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"id":%s,"object":"chat.completion","choices":[{"index":0,"message":%s,"finish_reason":%q}],"usage":%s}`,
		gjson.GetBytes(body, "id").Raw, answer, finish, gjson.GetBytes(body, "usage").Raw)
}

// usage counts prompt tokens. The cached ones are among them.
type usage struct{ prompt, cached int64 }

func readUsage(reply []byte) (usage, error) {
	prompt, cached := gjson.GetBytes(reply, "usage.prompt_tokens"), gjson.GetBytes(reply, "usage.prompt_tokens_details.cached_tokens")
	if !prompt.Exists() || !cached.Exists() {
		return usage{}, errors.New("the reply reports no cached tokens: llama-server may be too old")
	}
	return usage{prompt.Int(), cached.Int()}, nil
}

// post returns the body and headers of a 200 reply.
func post(ctx context.Context, url string, body []byte) ([]byte, http.Header, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Close = true // llama-server drops idle connections, and a POST is not retried
	reply, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer reply.Body.Close()
	if body, err = io.ReadAll(reply.Body); err != nil {
		return nil, nil, err
	}
	if reply.StatusCode != http.StatusOK {
		return nil, nil, fmt.Errorf("status %d: %.300s", reply.StatusCode, body)
	}
	return body, reply.Header, nil
}
