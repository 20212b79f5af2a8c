package reply

import "github.com/preface/preface/inject/scan"

func responsesKeys() scan.Keys {
	item := scan.Keys{"type": nil, "id": nil, "call_id": nil, "name": nil, "content": {"type": nil, "text": nil}}
	response := func() scan.Keys {
		return scan.Keys{
			"id": nil, "status": nil, "output": item, "input_transformations": droppedKeys,
			"usage": {"input_tokens": nil, "output_tokens": nil, "input_tokens_details": {"cached_tokens": nil, "cache_write_tokens": nil}},
		}
	}
	event := response()
	event["type"], event["delta"], event["item"], event["response"] = nil, nil, item, response()
	return event
}

// responses reads a response, or one event of a streamed one.
func (b *builder) responses(event scan.Value) {
	switch string(event.Get("type").Text()) {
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
		switch string(event.Get("status").Text()) {
		case "completed", "incomplete", "": // a compaction has no status
			if event.Get("output").Kind() == scan.Array {
				b.finish(0)
			}
		}
	}
}

func (b *builder) response(response scan.Value) {
	b.setID(response.Get("id"))
	b.responsesOutput(response.Get("output"))
	b.setDropped(response, "action", "removed")
	usage := response.Get("usage")
	details := usage.Get("input_tokens_details")
	b.report(Usage{
		Input:      tokens(usage.Get("input_tokens")),
		Cached:     tokens(details.Get("cached_tokens")),
		CacheWrite: tokens(details.Get("cache_write_tokens")),
		Output:     tokens(usage.Get("output_tokens")),
	})
}

// responsesOutput reads the whole output, which supersedes what was streamed.
// An empty one does not: some servers leave it out of the last event.
func (b *builder) responsesOutput(output scan.Value) {
	if output.Kind() != scan.Array || output.Empty() || !b.choice(0) {
		return
	}
	b.reply.Choices[0], b.textSize, b.calls = Choice{}, 0, 0
	for item := range output.Children() {
		b.responsesItem(item)
		for part := range item.Get("content").Children() {
			if part.Get("type").Is("output_text") {
				b.addText(0, part.Get("text"))
			}
		}
	}
}

func (b *builder) responsesItem(item scan.Value) {
	if id := name(item.Get("id")); id != "" && b.choice(0) {
		if c := &b.reply.Choices[0]; len(c.Items) < maxItems {
			c.Items = append(c.Items, id)
		}
	}
	switch string(item.Get("type").Text()) {
	case "function_call", "custom_tool_call":
		b.addCall(0, name(item.Get("call_id")), name(item.Get("name")))
	case "local_shell_call", "shell_call", "apply_patch_call", "computer_call":
		b.addCall(0, name(item.Get("call_id")), "")
	}
}
