package reply

import "github.com/preface/preface/inject/scan"

var (
	chatMessageKeys = scan.Keys{
		"content":       {"type": nil, "text": nil},
		"function_call": {"name": nil},
		"tool_calls":    {"index": nil, "id": nil, "function": {"name": nil}, "custom": {"name": nil}},
	}
	chatKeys = scan.Keys{
		"id": nil, "error": nil,
		"choices": {"index": nil, "finish_reason": nil, "delta": chatMessageKeys, "message": chatMessageKeys},
		"timings": {"cache_n": nil, "prompt_n": nil, "predicted_n": nil},
		"usage": {
			"prompt_tokens": nil, "completion_tokens": nil, "prompt_cache_hit_tokens": nil,
			"prompt_tokens_details": {"cached_tokens": nil, "cache_write_tokens": nil, "created_cache_tokens": nil},
		},
	}
)

// chat reads a completion or a chunk.
func (b *builder) chat(event scan.Value) {
	b.setID(event.Get("id"))
	if event.Get("error").IsSet() {
		b.fail()
	}
	if timings := event.Get("timings"); timings.IsSet() {
		b.reportTimings(timings)
	}
	if usage := event.Get("usage"); usage.Kind() == scan.Object {
		details := usage.Get("prompt_tokens_details")
		b.report(Usage{
			Input:      tokens(usage.Get("prompt_tokens")),
			Cached:     tokens(details.Get("cached_tokens")).or(tokens(usage.Get("prompt_cache_hit_tokens"))),
			CacheWrite: tokens(details.Get("cache_write_tokens")).or(tokens(details.Get("created_cache_tokens"))),
			Output:     tokens(usage.Get("completion_tokens")),
		})
		b.usageOnly = !b.failed
	}
	i := 0
	for choice := range event.Get("choices").Children() {
		b.chatChoice(index(choice, i), choice)
		b.usageOnly, i = false, i+1
	}
}

// chatDone reads the [DONE] that ends a stream.
func (b *builder) chatDone() {
	for i := range b.reply.Choices {
		b.finish(i)
	}
}

func (b *builder) chatChoice(i int, choice scan.Value) {
	if !b.choice(i) {
		return
	}
	finished := !choice.Get("finish_reason").Is("")
	// Some streams send the message so far beside each delta.
	if delta := choice.Get("delta"); delta.Kind() == scan.Object {
		b.chatMessage(i, delta, true)
	} else if message := choice.Get("message"); message.Kind() == scan.Object {
		b.chatMessage(i, message, false)
		finished = true
	}
	if finished {
		b.finish(i)
	}
}

func (b *builder) chatMessage(choice int, message scan.Value, isDelta bool) {
	content := message.Get("content")
	b.addText(choice, content)
	for part := range content.Children() {
		if part.Get("type").Is("text") {
			b.addText(choice, part.Get("text"))
		}
	}
	if tool := name(message.Get("function_call").Get("name")); tool != "" {
		b.extendCall(slot{choice, -1}, "", tool)
	}
	i := 0
	for call := range message.Get("tool_calls").Children() {
		id, tool := name(call.Get("id")), name(call.Get("function").Get("name"))
		if tool == "" {
			tool = name(call.Get("custom").Get("name"))
		}
		if isDelta {
			b.extendCall(slot{choice, index(call, i)}, id, tool)
		} else {
			b.addCall(choice, id, tool)
		}
		i++
	}
}
