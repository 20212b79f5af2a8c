package reply

import "github.com/tidwall/gjson"

// gemini reads a response. A stream is a series of them.
func (b *builder) gemini(event gjson.Result) {
	for key, v := range fields(event) {
		switch key {
		case "responseId":
			b.setID(v)
		case "candidates":
			for i, candidate := range items(v) {
				b.geminiCandidate(i, candidate)
			}
		case "promptFeedback":
			if v.Get("blockReason").Str != "" {
				b.finish(0)
			}
		case "usageMetadata":
			b.geminiUsage(v)
		}
	}
}

func (b *builder) geminiCandidate(i int, candidate gjson.Result) {
	var content gjson.Result
	var finished bool
	for key, v := range fields(candidate) {
		switch key {
		case "index":
			i = index(v, i)
		case "content":
			content = v
		case "finishReason":
			finished = v.Str != "" && v.Str != "FINISH_REASON_UNSPECIFIED"
		}
	}
	if !b.choice(i) {
		return
	}
	for _, part := range items(content.Get("parts")) {
		b.geminiPart(i, part)
	}
	if finished {
		b.finish(i)
	}
}

func (b *builder) geminiPart(choice int, part gjson.Result) {
	var text gjson.Result
	var thought bool
	for key, v := range fields(part) {
		switch key {
		case "text":
			text = v
		case "thought":
			thought = v.Type == gjson.True
		case "functionCall":
			// A call without a name carries more arguments for the one before.
			if tool := v.Get("name").Str; tool != "" {
				b.addCall(choice, "", tool)
			}
		}
	}
	if !thought {
		b.addText(choice, text)
	}
}

// geminiUsage makes one pass, because every chunk has its usage.
func (b *builder) geminiUsage(usage gjson.Result) {
	var u Usage
	for key, v := range fields(usage) {
		switch key {
		case "promptTokenCount":
			u.Input = tokens(v)
		case "cachedContentTokenCount":
			u.Cached = tokens(v)
		case "candidatesTokenCount", "thoughtsTokenCount":
			u.Output = u.Output.plus(tokens(v))
		}
	}
	b.report(u)
}
