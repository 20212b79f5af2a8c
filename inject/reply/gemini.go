package reply

import "github.com/preface/preface/inject/scan"

var geminiKeys = scan.Keys{
	"responseId": nil, "promptFeedback": {"blockReason": nil},
	"candidates":    {"index": nil, "finishReason": nil, "content": {"parts": {"text": nil, "thought": nil, "functionCall": {"name": nil}}}},
	"usageMetadata": {"promptTokenCount": nil, "cachedContentTokenCount": nil, "candidatesTokenCount": nil, "thoughtsTokenCount": nil},
}

// gemini reads a response. A stream is a series of them.
func (b *builder) gemini(event scan.Value) {
	b.setID(event.Get("responseId"))
	i := 0
	for candidate := range event.Get("candidates").Children() {
		b.geminiCandidate(index(candidate, i), candidate)
		i++
	}
	if !event.Get("promptFeedback").Get("blockReason").Is("") {
		b.finish(0)
	}
	usage := event.Get("usageMetadata")
	b.report(Usage{
		Input:  tokens(usage.Get("promptTokenCount")),
		Cached: tokens(usage.Get("cachedContentTokenCount")),
		Output: tokens(usage.Get("candidatesTokenCount")).plus(tokens(usage.Get("thoughtsTokenCount"))),
	})
}

func (b *builder) geminiCandidate(i int, candidate scan.Value) {
	if !b.choice(i) {
		return
	}
	for part := range candidate.Get("content").Get("parts").Children() {
		// A call without a name carries more arguments for the one before.
		if tool := name(part.Get("functionCall").Get("name")); tool != "" {
			b.addCall(i, "", tool)
		}
		if !part.Get("thought").IsTrue() {
			b.addText(i, part.Get("text"))
		}
	}
	if reason := candidate.Get("finishReason"); !reason.Is("") && !reason.Is("FINISH_REASON_UNSPECIFIED") {
		b.finish(i)
	}
}
