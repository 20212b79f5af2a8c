package reply

import "github.com/tidwall/gjson"

// anthropic reads a message, or one event of a streamed one.
func (b *builder) anthropic(event gjson.Result) {
	switch event.Get("type").Str {
	case "content_block_delta":
		if delta := event.Get("delta"); delta.Get("type").Str == "text_delta" {
			b.addText(0, delta.Get("text"))
		}
	case "content_block_start":
		b.anthropicBlock(event.Get("content_block"))
	case "message_start":
		b.anthropicMessage(event.Get("message"))
	case "message_delta":
		b.anthropicMessage(event)
		if event.Get("delta.stop_reason").Str != "" {
			b.finish(0)
		}
	case "message_stop":
		b.finish(0)
	case "error":
		b.fail()
	case "message", "":
		b.anthropicMessage(event)
		if event.Get("content").IsArray() {
			b.finish(0)
		}
	}
}

func (b *builder) anthropicMessage(message gjson.Result) {
	for key, v := range fields(message) {
		switch key {
		case "id":
			b.setID(v)
		case "content":
			for _, block := range items(v) {
				b.anthropicBlock(block)
			}
		case "input_transformations":
			b.setDropped(v, "type", "thinking_dropped")
		case "usage":
			b.report(Usage{
				Input:      count(v, "input_tokens"),
				Cached:     count(v, "cache_read_input_tokens"),
				CacheWrite: count(v, "cache_creation_input_tokens"),
				Output:     count(v, "output_tokens"),
			})
			// Here input_tokens is only what the cache had no part in.
			if u := &b.reply.Usage; u.Input.Reported {
				u.Input = u.Input.plus(u.Cached).plus(u.CacheWrite)
			}
		}
	}
}

func (b *builder) anthropicBlock(block gjson.Result) {
	switch block.Get("type").Str {
	case "text":
		b.addText(0, block.Get("text"))
	case "tool_use":
		b.addCall(0, block.Get("id").Str, block.Get("name").Str)
	}
}
