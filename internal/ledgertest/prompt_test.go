package ledgertest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/preface/preface/inject"
)

// A prompt is a request as a model reads it: without spelling and cache
// markers, and with a string the same as one text part. It shares no code with preface.
type prompt struct {
	model, system   string
	tools, messages []string
	// blocks are the tools, and each part of the system text and the messages.
	blocks []block
}

type block struct {
	// message is -1 in the tools and the system text.
	message    int
	kind, text string
	ttl        string // of its cache marker, if it has one
	signature  string
	blank      bool
}

func list(v any) []any {
	switch v := v.(type) {
	case []any:
		return v
	case string:
		return []any{object{"text": v}}
	}
	return nil
}

func str(v any, path ...string) string {
	for _, key := range path {
		o, _ := v.(object)
		v = o[key]
	}
	s, _ := v.(string)
	return s
}

func readPrompt(api *inject.API, model string, body object) (p prompt) {
	p.model = model
	for _, tool := range list(body["tools"]) {
		p.tools = append(p.tools, p.add(-1, []any{tool}))
	}
	instruction, _ := body["systemInstruction"].(object)
	p.system = p.add(-1, slices.Concat(list(body["system"]), list(body["instructions"]), list(instruction["parts"])))
	for _, item := range list(body[listKey(api)]) {
		rest := maps.Clone(item.(object))
		parts := append(list(rest["content"]), list(rest["parts"])...)
		if role := str(rest, "role"); len(p.messages) == 0 && (role == "system" || role == "developer") {
			p.system += p.add(-1, parts)
			continue
		}
		delete(rest, "content")
		delete(rest, "parts")
		p.messages = append(p.messages, string(encode(rest))+p.add(len(p.messages), parts))
	}
	return p
}

// add appends parts to the blocks and returns them as text.
func (p *prompt) add(message int, parts []any) (text string) {
	for _, part := range parts {
		rest := maps.Clone(part.(object))
		b := block{message: message, kind: str(rest, "type"), signature: str(rest, "signature")}
		if rest["cache_control"] != nil {
			if b.ttl = str(rest, "cache_control", "ttl"); b.ttl == "" {
				b.ttl = "5m"
			}
		}
		delete(rest, "cache_control")
		if said, ok := rest["text"].(string); ok {
			delete(rest, "type")
			b.kind, b.blank = "text", strings.TrimSpace(said) == ""
		}
		b.text = string(encode(rest))
		p.blocks, text = append(p.blocks, b), text+b.text
	}
	return text
}

func (p *prompt) text() string {
	return strings.Join(slices.Concat([]string{p.model}, p.tools, []string{p.system}, p.messages), "\n")
}

// difference says where p first departs from q: "model", "tools", "system", the number of a message, or nowhere.
func (p *prompt) difference(q *prompt) string {
	switch {
	case p.model != q.model:
		return "model"
	case !slices.Equal(p.tools, q.tools):
		return "tools"
	case p.system != q.system:
		return "system"
	}
	for i := range min(len(p.messages), len(q.messages)) {
		if p.messages[i] != q.messages[i] {
			return fmt.Sprint(i)
		}
	}
	return ""
}

// breakpoints returns the message of each cache marker.
func (p *prompt) breakpoints() (messages []int) {
	for _, b := range p.blocks {
		if b.ttl != "" {
			messages = append(messages, b.message)
		}
	}
	return messages
}
