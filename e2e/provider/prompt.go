package provider

import (
	"errors"
	"slices"
)

// A prompt is the part of a request that a provider caches.
type prompt struct {
	tools, system any
	messages      []any
}

// readPrompt serves every API, since their field names do not clash.
func readPrompt(request object, stored map[string]prompt) (prompt, error) {
	p := prompt{tools: request["tools"], system: first(request, "system", "instructions", "systemInstruction")}
	switch messages := first(request, "messages", "input", "contents").(type) {
	case []any:
		p.messages = messages
	case string:
		p.messages = []any{object{"role": "user", "content": messages}}
	}

	thread, _ := request["thread"].(object)
	id, inThread := thread["previous_message_id"].(string)
	if !inThread {
		id, _ = request["previous_response_id"].(string)
	}
	if id == "" {
		return p, nil
	}
	earlier, ok := stored[id]
	switch {
	case !ok:
		return p, errors.New("no reply has the id " + id)
	case inThread && (p.tools != nil || p.system != nil):
		return p, errors.New("a thread's continuation takes neither system nor tools")
	case inThread:
		p.tools, p.system = earlier.tools, earlier.system
	}
	p.messages = slices.Concat(earlier.messages, p.messages)
	return p, nil
}

func first(o object, keys ...string) any {
	for _, key := range keys {
		if o[key] != nil {
			return o[key]
		}
	}
	return nil
}

func (p prompt) parts() []string {
	parts := []string{encode(canonical(p.tools)), encode(canonical(object{"content": p.system}))}
	for _, m := range p.messages {
		parts = append(parts, encode(canonical(m)))
	}
	return parts
}

// canonical drops what does not reach the model: cache markers, nulls, and the
// difference between a string and one text part.
func canonical(v any) any {
	switch v := v.(type) {
	case []any:
		out := make([]any, len(v))
		for i := range v {
			out[i] = canonical(v[i])
		}
		return out
	case object:
		out := object{}
		for key, value := range v {
			if text, ok := value.(string); ok && key == "content" {
				out[key] = []any{object{"type": "text", "text": text}}
			} else if value != nil && key != "cache_control" {
				out[key] = canonical(value)
			}
		}
		return out
	}
	return v
}
