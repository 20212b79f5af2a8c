package ledgertest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/preface/preface/inject"
)

// An answer is what the model is to say next.
type answer struct {
	text string
	// other is the text of a second choice.
	other        string
	call, signed bool
	// cut ends a stream after its text. refusal is the message of a 400.
	cut     bool
	refusal string
	// dropped is a reason to report for reasoning that the provider dropped.
	dropped string
	stream  bool
	// meanwhile, if set, runs while the model thinks.
	meanwhile func()
}

// received is one request as the provider took it, with any history that it holds put back.
type received struct {
	prompt
	body    []byte
	beta    string
	message message
	// cached counts the blocks that were read from Anthropic's cache.
	cached int
}

// A provider speaks all five APIs. It keeps responses, conversations and threads, and is strict as Anthropic.
type provider struct {
	mu       sync.Mutex
	api      *inject.API
	next     answer
	latest   received
	answered []received
	attempts int
	replies  int
	// kept holds the request that a continuation extends, its reply included, and items the output items.
	kept, items map[string]object
	cache       map[string]bool
}

func newProvider() *provider {
	return &provider{kept: map[string]object{}, items: map[string]object{}, cache: map[string]bool{}}
}

func (p *provider) expect(api *inject.API, a answer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.api, p.next, p.latest, p.attempts = api, a, received{}, 0
}

func (p *provider) last() (r received, attempts int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.latest, p.attempts
}

func (p *provider) expireThreads() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.kept)
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(object{"type": "error", "error": object{"type": "invalid_request_error", "message": message}}))
}

func (p *provider) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.attempts++
	r, a := &p.latest, p.next
	*r = received{beta: req.Header.Get("Anthropic-Beta")}
	r.body, _ = io.ReadAll(req.Body)
	var body object
	if err := json.Unmarshal(r.body, &body); err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	if nested, ok := body["generateContentRequest"].(object); ok {
		body = nested
	}
	if status, message := p.restore(body); status != http.StatusOK {
		refuse(w, status, message)
		return
	}
	model, _, _ := strings.Cut(strings.TrimPrefix(req.URL.Path, "/v1beta/models/"), ":")
	if p.api != inject.Gemini {
		model = str(body, "model")
	}
	r.prompt = readPrompt(p.api, model, body)
	if p.api == inject.Anthropic && a.refusal == "" {
		a.refusal, a.dropped = p.judge(r, body)
	}
	if a.refusal != "" {
		refuse(w, http.StatusBadRequest, a.refusal)
		return
	}

	if a.meanwhile != nil {
		a.meanwhile()
	}
	p.replies++
	r.message = message{role: "assistant", text: a.text, id: fmt.Sprint("id", p.replies)}
	if a.call {
		r.message.call = "call_" + a.text
	}
	if a.signed {
		r.message.signature = fingerprint(r.blocks)
	}
	p.answered = append(p.answered, *r)
	p.keep(body, r.message)
	respond(w, p.api, r.message, a)
}

// restore puts what the provider holds back into body.
func (p *provider) restore(body object) (status int, message string) {
	key := listKey(p.api)
	items := list(body[key])
	for i, item := range items {
		if str(item, "type") == "item_reference" {
			items[i] = p.items[str(item, "id")]
		}
	}
	id := cmp.Or(str(body, "previous_response_id"), str(body, "thread", "previous_message_id"))
	earlier, known := p.kept[cmp.Or(id, str(body, "conversation"))]
	if str(body, "thread", "type") == "continue" {
		if body["system"] != nil || body["tools"] != nil {
			return http.StatusBadRequest, "a thread's continuation may have no system or tools"
		}
		body["system"], body["tools"] = earlier["system"], earlier["tools"]
	}
	if id != "" && !known {
		return http.StatusNotFound, "thread_not_found"
	}
	body[key] = slices.Concat(list(earlier[key]), items)
	return http.StatusOK, ""
}

func (p *provider) keep(body object, m message) {
	whole, key, items := maps.Clone(body), listKey(p.api), output(p.api, m)
	whole[key] = slices.Concat(list(body[key]), items)
	p.kept[cmp.Or(str(body, "conversation"), m.id)] = whole
	for _, item := range items {
		p.items[str(item, "id")] = item.(object)
	}
}

// when returns v as a list of one, or none.
func when(condition bool, v any) []any {
	if !condition {
		return nil
	}
	return []any{v}
}

// output spells a reply as the items that a client sends back.
func output(api *inject.API, m message) []any {
	calls, signed := m.call != "", m.signature != ""
	switch api {
	case inject.Responses:
		return slices.Concat(
			when(signed, object{"type": "reasoning", "id": "rs_" + m.id, "encrypted_content": m.signature}),
			when(true, object{"type": "message", "id": "msg_" + m.id, "role": "assistant", "content": []any{object{"type": "output_text", "text": m.text}}}),
			when(calls, object{"type": "function_call", "id": "fc_" + m.id, "call_id": m.call, "name": "look", "arguments": "{}"}))
	case inject.Anthropic:
		return []any{object{"role": "assistant", "content": slices.Concat(
			when(signed, object{"type": "thinking", "thinking": "hm", "signature": m.signature}),
			when(true, object{"type": "text", "text": m.text}),
			when(calls, object{"type": "tool_use", "id": m.call, "name": "look", "input": object{}}))}}
	case inject.Gemini:
		text := object{"text": m.text}
		if signed {
			text["thoughtSignature"] = m.signature
		}
		return []any{object{"role": "model", "parts": append([]any{text}, when(calls, object{"functionCall": object{"name": "look"}})...)}}
	}
	reply := object{"role": "assistant", "content": m.text}
	if calls {
		reply["tool_calls"] = []any{object{"id": m.call, "type": "function", "function": object{"name": "look", "arguments": "{}"}}}
	}
	if signed && api == inject.Chat {
		reply["reasoning_details"] = []any{object{"type": "reasoning.encrypted", "data": m.signature}}
	}
	return []any{reply}
}

func respond(w http.ResponseWriter, api *inject.API, m message, a answer) {
	whole, events := spell(api, m, a)
	kind, frame := "text/event-stream", "data: %s\n\n"
	switch {
	case !a.stream:
		kind, frame, events = "application/json", "%s", []any{whole}
	case api == inject.Ollama:
		kind, frame = "application/x-ndjson", "%s\n"
	}
	w.Header().Set("Content-Type", kind)
	for i, event := range events {
		if a.cut && i == len(events)-1 {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprintf(w, frame, encode(event))
		if a.stream {
			w.(http.Flusher).Flush()
		}
	}
}

// spell returns a reply whole, and as a stream whose last event finishes it.
func spell(api *inject.API, m message, a answer) (whole object, events []any) {
	items := output(api, m)
	choices := slices.Concat(items, when(a.other != "", output(api, message{text: a.other})[0]))
	each := func(key string, finish object) (list []any) {
		for i, choice := range choices {
			o := object{"index": i}
			if maps.Copy(o, finish); key != "" {
				o[key] = choice
			}
			list = append(list, o)
		}
		return list
	}
	switch api {
	case inject.Chat:
		stop := object{"finish_reason": "stop"}
		return object{"id": m.id, "choices": each("message", stop)}, []any{object{"choices": each("delta", nil)}, object{"choices": each("", stop)}}
	case inject.Gemini:
		stop := object{"finishReason": "STOP"}
		return object{"candidates": each("content", stop)}, []any{object{"candidates": each("content", nil)}, object{"candidates": each("", stop)}}
	case inject.Ollama:
		return object{"message": items[0], "done": true}, []any{object{"message": items[0], "done": false}, object{"done": true}}
	case inject.Responses:
		whole = object{"id": m.id, "status": "completed", "output": items, "input_transformations": when(a.dropped != "", object{"type": "reasoning", "action": "removed", "reason": a.dropped})}
		events = []any{object{"type": "response.created", "response": object{"id": m.id}}, object{"type": "response.output_text.delta", "delta": m.text}}
		for _, item := range items {
			events = append(events, object{"type": "response.output_item.done", "item": item})
		}
		return whole, append(events, object{"type": "response.completed", "response": whole})
	}
	whole = object{"type": "message", "id": m.id, "input_transformations": when(a.dropped != "", object{"type": "thinking_dropped", "reason": a.dropped})}
	events = []any{object{"type": "message_start", "message": maps.Clone(whole)}}
	whole["content"] = items[0].(object)["content"]
	for _, part := range list(whole["content"]) {
		events = append(events, object{"type": "content_block_start", "content_block": part})
	}
	return whole, append(events, object{"type": "message_delta", "delta": object{"stop_reason": "end_turn"}})
}
