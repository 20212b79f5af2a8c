// Package provider is a scripted model that speaks five chat APIs, streamed and
// not, and keeps what it was sent. It shares no code with preface.
//
// The script: call the tool if it is offered and has not yet been answered, say
// Report to its result, and say Farewell to anything else.
package provider

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// What the model says.
const (
	Preamble = "Let me look that up."
	Report   = "Order 7 has \"shipped\".\n\n已发货 📦\n"
	Farewell = "You are welcome."
)

// The usage of every reply. InputTokens includes CachedTokens.
const (
	InputTokens  = 100
	CachedTokens = 64
	OutputTokens = 9
)

type object = map[string]any

// Provider is an http.Handler. Set its fields before it serves.
type Provider struct {
	Tool      string
	Arguments string // a JSON object
	// Reasoning starts each reply with signed reasoning, where the API has it.
	Reasoning bool

	mu       sync.Mutex
	requests []Request
	stored   map[string]prompt // by reply id, with that reply
}

// Request is one chat request as it arrived.
type Request struct {
	Path   string
	Header http.Header
	Body   []byte
	// Prompt is what the model reads: the tools, the system prompt, then each
	// message, including those that a continuation refers to. The parts are JSON,
	// and are equal where a provider's cache takes them for equal.
	Prompt []string
}

// Requests returns the chat requests so far, oldest first.
func (p *Provider) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// A turn is one reply, in no API's words.
type turn struct {
	id        string
	request   object
	text      string
	tool      string // "" if there is no call
	arguments string
	reasoning bool
}

// A reply is a turn in one API's words.
type reply struct {
	whole  object
	events []object
	// stored is what a continuation of this reply inherits from it.
	stored []any
}

func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i := slices.IndexFunc(dialects, func(d dialect) bool { return strings.HasSuffix(r.URL.Path, d.suffix) })
	if i < 0 || r.Method != http.MethodPost {
		http.NotFound(w, r)
		return
	}
	d := dialects[i]
	var request object
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = json.Unmarshal(body, &request)
	}
	var out reply
	if err == nil {
		out, err = p.answer(d, request, Request{Path: r.URL.Path, Header: r.Header, Body: body})
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}

	if request["stream"] != true && !strings.Contains(r.URL.Path, ":stream") {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, encode(out.whole))
		return
	}
	w.Header().Set("Content-Type", d.contentType)
	for _, event := range out.events {
		fmt.Fprint(w, d.frame(event))
		w.(http.Flusher).Flush()
	}
	fmt.Fprint(w, d.end)
}

func (p *Provider) answer(d dialect, request object, seen Request) (reply, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	read, err := readPrompt(request, p.stored)
	if err != nil {
		return reply{}, err
	}
	seen.Prompt = read.parts()
	p.requests = append(p.requests, seen)

	t := turn{id: fmt.Sprint(len(p.requests)), request: request, text: Farewell, reasoning: p.Reasoning}
	switch result := slices.IndexFunc(seen.Prompt, d.isResult); {
	case result == len(seen.Prompt)-1:
		t.text = Report
	case result < 0 && strings.Contains(strings.Join(seen.Prompt, ""), `"name":`+encode(p.Tool)):
		t.text, t.tool, t.arguments = Preamble, p.Tool, p.Arguments
	}
	out := d.word(t)
	if out.stored != nil {
		if p.stored == nil {
			p.stored = map[string]prompt{}
		}
		read.messages = slices.Concat(read.messages, out.stored)
		p.stored[out.whole["id"].(string)] = read
	}
	return out, nil
}

func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // every value came from JSON or from this package
	}
	return string(data)
}
