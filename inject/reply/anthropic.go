package reply

import "github.com/preface/preface/inject/scan"

func anthropicKeys() scan.Keys {
	block := scan.Keys{"type": nil, "text": nil, "id": nil, "name": nil, "stop_reason": nil}
	message := func() scan.Keys {
		return scan.Keys{
			"type": nil, "id": nil, "content": block, "input_transformations": droppedKeys,
			"usage": {"input_tokens": nil, "output_tokens": nil, "cache_read_input_tokens": nil, "cache_creation_input_tokens": nil},
		}
	}
	event := message()
	event["message"], event["delta"], event["content_block"] = message(), block, block
	return event
}

// anthropic reads a message, or one event of a streamed one.
func (b *builder) anthropic(event scan.Value) {
	switch string(event.Get("type").Text()) {
	case "content_block_delta":
		if delta := event.Get("delta"); delta.Get("type").Is("text_delta") {
			b.addText(0, delta.Get("text"))
		}
	case "content_block_start":
		b.anthropicBlock(event.Get("content_block"))
	case "message_start":
		b.anthropicMessage(event.Get("message"))
	case "message_delta":
		b.anthropicMessage(event)
		if !event.Get("delta").Get("stop_reason").Is("") {
			b.finish(0)
		}
	case "message_stop":
		b.finish(0)
	case "error":
		b.fail()
	case "message", "":
		b.anthropicMessage(event)
		if event.Get("content").Kind() == scan.Array {
			b.finish(0)
		}
	}
}

func (b *builder) anthropicMessage(message scan.Value) {
	b.setID(message.Get("id"))
	for block := range message.Get("content").Children() {
		b.anthropicBlock(block)
	}
	b.setDropped(message, "type", "thinking_dropped")
	usage := message.Get("usage")
	b.report(Usage{
		Input:      tokens(usage.Get("input_tokens")),
		Cached:     tokens(usage.Get("cache_read_input_tokens")),
		CacheWrite: tokens(usage.Get("cache_creation_input_tokens")),
		Output:     tokens(usage.Get("output_tokens")),
	})
	// Here input_tokens is only what the cache had no part in.
	if u := &b.reply.Usage; u.Input.Reported {
		u.Input = u.Input.plus(u.Cached).plus(u.CacheWrite)
	}
}

func (b *builder) anthropicBlock(block scan.Value) {
	switch string(block.Get("type").Text()) {
	case "text":
		b.addText(0, block.Get("text"))
	case "tool_use":
		b.addCall(0, name(block.Get("id")), name(block.Get("name")))
	}
}
