package reply

import "github.com/tidwall/gjson"

// ollama reads a response of /api/chat. A stream is a series of them.
func (b *builder) ollama(event gjson.Result) {
	for key, v := range fields(event) {
		switch key {
		case "message":
			b.addText(0, v.Get("content"))
			for _, call := range items(v.Get("tool_calls")) {
				b.addCall(0, "", call.Get("function.name").Str)
			}
		case "done":
			if v.Type == gjson.True {
				b.finish(0)
			}
		case "prompt_eval_count":
			b.report(Usage{Input: tokens(v)})
		case "prompt_eval_cached_count":
			b.report(Usage{Cached: tokens(v)})
		case "eval_count":
			b.report(Usage{Output: tokens(v)})
		}
	}
}
