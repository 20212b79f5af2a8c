package reply

import "github.com/tidwall/gjson"

// responses reads a response, or one event of a streamed one.
func (b *builder) responses(event gjson.Result) {
	switch event.Get("type").Str {
	case "response.output_text.delta":
		b.addText(0, event.Get("delta"))
	case "response.output_item.done":
		b.responsesItem(event.Get("item"))
	case "response.created", "response.queued", "response.in_progress", "response.failed":
		b.response(event.Get("response"))
	case "response.completed", "response.incomplete":
		b.response(event.Get("response"))
		b.finish(0)
	case "error":
		b.fail()
	case "":
		b.response(event)
		switch event.Get("status").Str {
		case "completed", "incomplete", "": // a compaction has no status
			if event.Get("output").IsArray() {
				b.finish(0)
			}
		}
	}
}

func (b *builder) response(response gjson.Result) {
	for key, v := range fields(response) {
		switch key {
		case "id":
			b.setID(v)
		case "output":
			b.responsesOutput(v)
		case "input_transformations":
			b.setDropped(v, "action", "removed")
		case "usage":
			b.report(Usage{
				Input:      count(v, "input_tokens"),
				Cached:     count(v, "input_tokens_details.cached_tokens"),
				CacheWrite: count(v, "input_tokens_details.cache_write_tokens"),
				Output:     count(v, "output_tokens"),
			})
		}
	}
}

// responsesOutput reads the whole output, which supersedes what was streamed.
// An empty one does not: some servers leave it out of the last event.
func (b *builder) responsesOutput(output gjson.Result) {
	for i, item := range items(output) {
		if i == 0 && b.choice(0) {
			b.reply.Choices[0], b.textSize, b.calls = Choice{}, 0, 0
		}
		b.responsesItem(item)
		for _, part := range items(item.Get("content")) {
			if part.Get("type").Str == "output_text" {
				b.addText(0, part.Get("text"))
			}
		}
	}
}

func (b *builder) responsesItem(item gjson.Result) {
	if id := item.Get("id").Str; id != "" && b.choice(0) {
		if c := &b.reply.Choices[0]; len(c.Items) < maxItems {
			c.Items = append(c.Items, name(id))
		}
	}
	switch item.Get("type").Str {
	case "function_call", "custom_tool_call":
		b.addCall(0, item.Get("call_id").Str, item.Get("name").Str)
	case "local_shell_call", "shell_call", "apply_patch_call", "computer_call":
		b.addCall(0, item.Get("call_id").Str, "")
	}
}
