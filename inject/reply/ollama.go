package reply

import "github.com/preface/preface/inject/scan"

var ollamaKeys = scan.Keys{
	"message": {"content": nil, "tool_calls": {"function": {"name": nil}}},
	"done":    nil, "prompt_eval_count": nil, "prompt_eval_cached_count": nil, "eval_count": nil,
}

// ollama reads a response of /api/chat. A stream is a series of them.
func (b *builder) ollama(event scan.Value) {
	message := event.Get("message")
	b.addText(0, message.Get("content"))
	for call := range message.Get("tool_calls").Children() {
		b.addCall(0, "", name(call.Get("function").Get("name")))
	}
	if event.Get("done").IsTrue() {
		b.finish(0)
	}
	b.report(Usage{
		Input:  tokens(event.Get("prompt_eval_count")),
		Cached: tokens(event.Get("prompt_eval_cached_count")),
		Output: tokens(event.Get("eval_count")),
	})
}
