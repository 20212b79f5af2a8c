package reply

import (
	"strings"

	"github.com/tidwall/gjson"
)

// chat reads a completion or a chunk, and reports whether it held only usage.
func (b *builder) chat(event gjson.Result) (usageOnly bool) {
	if strings.HasPrefix(event.Raw, "[DONE]") {
		for i := range b.reply.Choices {
			b.finish(i)
		}
		return false
	}
	var choices gjson.Result
	for key, v := range fields(event) {
		switch {
		case key == "id":
			b.setID(v)
		case key == "choices":
			choices = v
		case key == "error" && v.Type != gjson.Null:
			b.fail()
		case key == "timings":
			b.reportTimings(v)
		case key == "usage" && v.IsObject():
			usageOnly = true
			b.report(Usage{
				Input:      count(v, "prompt_tokens"),
				Cached:     count(v, "prompt_tokens_details.cached_tokens", "prompt_cache_hit_tokens"),
				CacheWrite: count(v, "prompt_tokens_details.cache_write_tokens", "prompt_tokens_details.created_cache_tokens"),
				Output:     count(v, "completion_tokens"),
			})
		}
	}
	for i, choice := range items(choices) {
		usageOnly = false
		b.chatChoice(i, choice)
	}
	return usageOnly && !b.failed
}

func (b *builder) chatChoice(i int, choice gjson.Result) {
	var delta, message gjson.Result
	var finished bool
	for key, v := range fields(choice) {
		switch key {
		case "index":
			i = index(v, i)
		case "delta":
			delta = v
		case "message":
			message = v
		case "finish_reason":
			finished = v.Str != ""
		}
	}
	if !b.choice(i) {
		return
	}
	// Some streams send the message so far beside each delta.
	if delta.IsObject() {
		b.chatMessage(i, delta, true)
	} else if message.IsObject() {
		b.chatMessage(i, message, false)
		finished = true
	}
	if finished {
		b.finish(i)
	}
}

func (b *builder) chatMessage(choice int, message gjson.Result, isDelta bool) {
	for key, v := range fields(message) {
		switch key {
		case "content":
			b.addText(choice, v)
			for _, part := range items(v) {
				if part.Get("type").Str == "text" {
					b.addText(choice, part.Get("text"))
				}
			}
		case "function_call":
			if tool := v.Get("name").Str; tool != "" {
				b.extendCall(slot{choice, -1}, "", tool)
			}
		case "tool_calls":
			for i, call := range items(v) {
				id, tool := call.Get("id").Str, call.Get("function.name").Str
				if tool == "" {
					tool = call.Get("custom.name").Str
				}
				if isDelta {
					b.extendCall(slot{choice, index(call.Get("index"), i)}, id, tool)
				} else {
					b.addCall(choice, id, tool)
				}
			}
		}
	}
}
