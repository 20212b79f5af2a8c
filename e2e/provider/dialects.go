package provider

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A dialect is one API's way with a turn.
type dialect struct {
	suffix      string // of the path
	result      string // found in a message that holds a tool result
	word        func(turn) reply
	contentType string
	frame       func(event object) string
	end         string
}

func (d dialect) isResult(message string) bool { return strings.Contains(message, d.result) }

const sse = "text/event-stream"

var dialects = []dialect{
	{"/chat/completions", `"role":"tool"`, chat, sse, framed("data: %s\n\n"), "data: [DONE]\n\n"},
	{"/responses", `"type":"function_call_output"`, responses, sse, named, ""},
	{"/messages", `"type":"tool_result"`, anthropic, sse, named, ""},
	{"enerateContent", `"functionResponse":`, gemini, sse, framed("data: %s\r\n\r\n"), ""},
	{"/api/chat", `"role":"tool"`, ollama, "application/x-ndjson", framed("%s\n"), ""},
}

func framed(format string) func(object) string {
	return func(event object) string { return fmt.Sprintf(format, encode(event)) }
}

func named(event object) string {
	return fmt.Sprintf("event: %s\ndata: %s\n\n", event["type"], encode(event))
}

// pieces cuts text as a stream would, with no regard for words or JSON.
func pieces(text string) (out []string) {
	for piece := range slices.Chunk([]rune(text), 7) {
		out = append(out, string(piece))
	}
	return out
}

// with returns a copy of o with more's members.
func with(o, more object) object {
	o = maps.Clone(o)
	maps.Copy(o, more)
	return o
}

func chat(t turn) (r reply) {
	head := object{"id": "chatcmpl-" + t.id, "object": "chat.completion.chunk", "created": 1, "model": t.request["model"]}
	send := func(delta object, finish any) {
		r.events = append(r.events, with(head, object{"choices": []any{object{"index": 0, "delta": delta, "finish_reason": finish}}}))
	}
	message, finish := object{"role": "assistant", "content": t.text, "refusal": nil}, "stop"
	send(with(message, object{"content": ""}), nil)
	for _, piece := range pieces(t.text) {
		send(object{"content": piece}, nil)
	}
	if t.tool != "" {
		call := object{"id": "call_" + t.id, "type": "function", "function": object{"name": t.tool, "arguments": t.arguments}}
		message["tool_calls"], finish = []any{call}, "tool_calls"
		send(object{"tool_calls": []any{with(call, object{"index": 0, "function": object{"name": t.tool, "arguments": ""}})}}, nil)
		for _, piece := range pieces(t.arguments) {
			send(object{"tool_calls": []any{object{"index": 0, "function": object{"arguments": piece}}}}, nil)
		}
	}
	send(object{}, finish)

	usage := object{
		"prompt_tokens": InputTokens, "completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens,
		"prompt_tokens_details": object{"cached_tokens": CachedTokens},
	}
	if options, _ := t.request["stream_options"].(object); options["include_usage"] == true {
		r.events = append(r.events, with(head, object{"choices": []any{}, "usage": usage}))
	}
	r.whole = with(head, object{
		"object": "chat.completion", "usage": usage,
		"choices": []any{object{"index": 0, "message": message, "finish_reason": finish}},
	})
	return r
}

func responses(t turn) (r reply) {
	send := func(kind string, event object) {
		r.events = append(r.events, with(event, object{"type": "response." + kind, "sequence_number": len(r.events)}))
	}
	// item streams one output item; blank is how it differs when it opens.
	item := func(done, blank object, body func(at object)) {
		at := object{"output_index": len(r.stored)}
		send("output_item.added", with(at, object{"item": with(done, blank)}))
		body(with(at, object{"item_id": done["id"]}))
		send("output_item.done", with(at, object{"item": done}))
		r.stored = append(r.stored, done)
	}
	head := object{"id": "resp_" + t.id, "object": "response", "created_at": 1, "model": t.request["model"], "status": "in_progress", "output": []any{}}
	send("created", object{"response": head})
	send("in_progress", object{"response": head})
	if t.reasoning {
		item(object{"id": "rs_" + t.id, "type": "reasoning", "summary": []any{}, "encrypted_content": "sealed" + t.id}, nil, func(object) {})
	}
	part := object{"type": "output_text", "text": t.text, "annotations": []any{}}
	message := object{"id": "msg_" + t.id, "type": "message", "role": "assistant", "status": "completed", "content": []any{part}}
	item(message, object{"status": "in_progress", "content": []any{}}, func(at object) {
		at["content_index"] = 0
		send("content_part.added", with(at, object{"part": with(part, object{"text": ""})}))
		for _, piece := range pieces(t.text) {
			send("output_text.delta", with(at, object{"delta": piece}))
		}
		send("output_text.done", with(at, object{"text": t.text}))
		send("content_part.done", with(at, object{"part": part}))
	})
	if t.tool != "" {
		call := object{"id": "fc_" + t.id, "type": "function_call", "status": "completed", "call_id": "call_" + t.id, "name": t.tool, "arguments": t.arguments}
		item(call, object{"status": "in_progress", "arguments": ""}, func(at object) {
			for _, piece := range pieces(t.arguments) {
				send("function_call_arguments.delta", with(at, object{"delta": piece}))
			}
			send("function_call_arguments.done", with(at, object{"name": t.tool, "arguments": t.arguments}))
		})
	}
	r.whole = with(head, object{"status": "completed", "output": r.stored, "usage": object{
		"input_tokens": InputTokens, "output_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens,
		"input_tokens_details": object{"cached_tokens": CachedTokens}, "output_tokens_details": object{"reasoning_tokens": 0},
	}})
	send("completed", object{"response": r.whole})
	return r
}

func anthropic(t turn) (r reply) {
	send := func(kind string, event object) { r.events = append(r.events, with(event, object{"type": kind})) }
	deltas := func(kind, key, text string) (out []object) {
		for _, piece := range pieces(text) {
			out = append(out, object{"type": kind, key: piece})
		}
		return out
	}
	var content []any
	block := func(done, blank object, deltas []object) {
		at := object{"index": len(content)}
		send("content_block_start", with(at, object{"content_block": with(done, blank)}))
		for _, delta := range deltas {
			send("content_block_delta", with(at, object{"delta": delta}))
		}
		send("content_block_stop", at)
		content = append(content, done)
	}
	usage := object{"input_tokens": InputTokens - CachedTokens, "cache_read_input_tokens": CachedTokens, "cache_creation_input_tokens": 0, "output_tokens": 1}
	head := object{
		"id": "msg_" + t.id, "type": "message", "role": "assistant", "model": t.request["model"],
		"content": []any{}, "stop_reason": nil, "stop_sequence": nil, "usage": usage,
	}
	send("message_start", object{"message": head})
	send("ping", object{})
	if t.reasoning {
		const thought = "The user wants a short answer."
		block(object{"type": "thinking", "thinking": thought, "signature": "signed" + t.id}, object{"thinking": "", "signature": ""},
			append(deltas("thinking_delta", "thinking", thought), object{"type": "signature_delta", "signature": "signed" + t.id}))
	}
	block(object{"type": "text", "text": t.text}, object{"text": ""}, deltas("text_delta", "text", t.text))
	stop := object{"stop_reason": "end_turn", "stop_sequence": nil}
	if t.tool != "" {
		stop["stop_reason"] = "tool_use"
		block(object{"type": "tool_use", "id": "toolu_" + t.id, "name": t.tool, "input": json.RawMessage(t.arguments)},
			object{"input": object{}}, deltas("input_json_delta", "partial_json", t.arguments))
	}
	send("message_delta", object{"delta": stop, "usage": object{"output_tokens": OutputTokens}})
	send("message_stop", object{})
	r.whole = with(with(head, stop), object{"content": content, "usage": with(usage, object{"output_tokens": OutputTokens})})
	r.stored = []any{object{"role": "assistant", "content": content}}
	return r
}

func gemini(t turn) (r reply) {
	chunk := func(candidate, usage object, parts ...object) object {
		return object{
			"candidates":    []any{with(candidate, object{"index": 0, "content": object{"role": "model", "parts": parts}})},
			"usageMetadata": usage, "modelVersion": "scripted", "responseId": "gen" + t.id,
		}
	}
	usage := object{"promptTokenCount": InputTokens}
	for _, piece := range pieces(t.text) {
		r.events = append(r.events, chunk(object{}, usage, object{"text": piece}))
	}
	// The signature goes on the call. Without one it comes last: in a stream, on an empty part.
	last, parts := object{"text": ""}, []object{{"text": t.text}}
	if t.tool != "" {
		last = object{"functionCall": object{"name": t.tool, "args": json.RawMessage(t.arguments)}}
		parts = append(parts, last)
	}
	if t.reasoning {
		last["thoughtSignature"], parts[len(parts)-1]["thoughtSignature"] = "c2lnbmVk", "c2lnbmVk"
	}
	stop := object{"finishReason": "STOP"}
	usage = with(usage, object{"cachedContentTokenCount": CachedTokens, "candidatesTokenCount": OutputTokens, "totalTokenCount": InputTokens + OutputTokens})
	r.events, r.whole = append(r.events, chunk(stop, usage, last)), chunk(stop, usage, parts...)
	return r
}

func ollama(t turn) (r reply) {
	head := object{"model": t.request["model"], "created_at": "2030-01-01T00:00:00Z", "done": false}
	message := object{"role": "assistant", "content": ""}
	for _, piece := range pieces(t.text) {
		r.events = append(r.events, with(head, object{"message": with(message, object{"content": piece})}))
	}
	done := with(head, object{"message": message, "done": true, "done_reason": "stop", "prompt_eval_count": InputTokens, "eval_count": OutputTokens})
	if t.tool != "" {
		message = with(message, object{"tool_calls": []any{object{"function": object{"name": t.tool, "arguments": json.RawMessage(t.arguments)}}}})
		r.events = append(r.events, with(head, object{"message": message}))
	}
	r.events, r.whole = append(r.events, done), with(done, object{"message": with(message, object{"content": t.text})})
	return r
}
