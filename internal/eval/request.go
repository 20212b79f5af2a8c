package eval

import (
	"encoding/json"
	"net/url"
	"strings"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
)

// object is a JSON object being built.
type object = map[string]any

// request is a conversation to write in some API's format.
type request struct {
	model       string
	temperature *float64
	messages    []config.Message
	tools       []config.Tool
	controls    object // the body's "preface", or nil
}

// encode returns the request's path and body, as a client of api would send them.
func (r *request) encode(api *inject.API) (path string, body []byte, err error) {
	var root object
	// sampling is the member that holds the temperature, if not the root.
	sampling := ""
	switch api {
	case inject.Responses:
		path, root = "/v1/responses", r.responses()
	case inject.Anthropic:
		path, root = "/v1/messages", r.anthropic()
	case inject.Gemini:
		path, root, sampling = "/v1beta/models/"+url.PathEscape(strings.TrimPrefix(r.model, "models/"))+":generateContent", r.gemini(), "generationConfig"
	case inject.Ollama:
		path, root, sampling = "/api/chat", r.chat(true), "options"
	default:
		path, root = "/v1/chat/completions", r.chat(false)
	}
	if r.temperature != nil && sampling == "" {
		root["temperature"] = r.temperature
	} else if r.temperature != nil {
		root[sampling] = object{"temperature": r.temperature}
	}
	if len(r.tools) == 0 {
		delete(root, "tools")
	}
	if r.controls != nil {
		root["preface"] = r.controls
	}
	body, err = json.Marshal(root)
	return path, body, err
}

// declare lists the tools, with each one's schema under the given key.
func (r *request) declare(schema string, wrap func(object) object) (tools []object) {
	for _, t := range r.tools {
		tools = append(tools, wrap(object{"name": t.Name, "description": t.Description, schema: t.Parameters}))
	}
	return tools
}

func same(o object) object { return o }

func (r *request) chat(ollama bool) object {
	var messages []object
	for _, m := range r.messages {
		message := object{"role": m.Role, "content": m.Content}
		var calls []object
		for _, c := range m.Calls {
			function := object{"name": c.Name, "arguments": string(c.Arguments)}
			if ollama {
				function["arguments"] = c.Arguments
			}
			calls = append(calls, object{"id": c.ID, "type": "function", "function": function})
			message["tool_calls"] = calls
		}
		switch {
		case m.Role == "tool" && ollama:
			message["tool_name"] = m.Tool
		case m.Role == "tool":
			message["tool_call_id"] = m.CallID
		case m.Content == "" && !ollama:
			message["content"] = nil
		}
		messages = append(messages, message)
	}
	tools := r.declare("parameters", func(f object) object { return object{"type": "function", "function": f} })
	return object{"model": r.model, "messages": messages, "tools": tools, "stream": false}
}

func (r *request) responses() object {
	var input []object
	for _, m := range r.messages {
		if m.Role == "tool" {
			input = append(input, object{"type": "function_call_output", "call_id": m.CallID, "output": m.Content})
		} else if m.Content != "" {
			input = append(input, object{"type": "message", "role": m.Role, "content": m.Content})
		}
		for _, c := range m.Calls {
			input = append(input, object{"type": "function_call", "call_id": c.ID, "name": c.Name, "arguments": string(c.Arguments)})
		}
	}
	tools := r.declare("parameters", func(f object) object { f["type"], f["strict"] = "function", false; return f })
	return object{"model": r.model, "input": input, "tools": tools, "store": false}
}

// turns is for the APIs that keep the system text apart, and want each side's
// consecutive messages, such as the results of parallel calls, as one.
func (r *request) turns(assistant, key string, parts func(config.Message) []object) (system string, turns []object) {
	var texts []string
	for _, m := range r.messages {
		role := "user"
		if m.Role == "assistant" {
			role = assistant
		}
		switch last := len(turns) - 1; {
		case m.Role == "system":
			texts = append(texts, m.Content)
		case last >= 0 && turns[last]["role"] == role:
			turns[last][key] = append(turns[last][key].([]object), parts(m)...)
		default:
			turns = append(turns, object{"role": role, key: parts(m)})
		}
	}
	return strings.Join(texts, "\n\n"), turns
}

// anthropicMaxTokens is there because that API requires a limit.
const anthropicMaxTokens = 4096

func (r *request) anthropic() object {
	system, messages := r.turns("assistant", "content", func(m config.Message) (blocks []object) {
		if m.Role == "tool" {
			return []object{{"type": "tool_result", "tool_use_id": m.CallID, "content": m.Content}}
		}
		if m.Content != "" {
			blocks = append(blocks, object{"type": "text", "text": m.Content})
		}
		for _, c := range m.Calls {
			blocks = append(blocks, object{"type": "tool_use", "id": c.ID, "name": c.Name, "input": c.Arguments})
		}
		return blocks
	})
	root := object{"model": r.model, "max_tokens": anthropicMaxTokens, "messages": messages, "tools": r.declare("input_schema", same)}
	if system != "" {
		root["system"] = system
	}
	return root
}

// unsigned is what Gemini takes in place of a signature on a call that it did not make.
const unsigned = "skip_thought_signature_validator"

func (r *request) gemini() object {
	system, contents := r.turns("model", "parts", func(m config.Message) (parts []object) {
		if m.Role == "tool" {
			return []object{{"functionResponse": object{"name": m.Tool, "response": object{"output": m.Content}}}}
		}
		if m.Content != "" {
			parts = append(parts, object{"text": m.Content})
		}
		for _, c := range m.Calls {
			parts = append(parts, object{"functionCall": object{"name": c.Name, "args": c.Arguments}, "thoughtSignature": unsigned})
		}
		return parts
	})
	root := object{"contents": contents, "tools": []object{{"functionDeclarations": r.declare("parametersJsonSchema", same)}}}
	if system != "" {
		root["systemInstruction"] = object{"parts": []object{{"text": system}}}
	}
	return root
}
