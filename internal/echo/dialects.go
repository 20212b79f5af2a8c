package echo

import (
	"fmt"
	"time"

	"github.com/preface/preface/internal/plainjson"
)

func chatBody(a *answer, object, rest string) string {
	return fmt.Sprintf(`{"id":"chatcmpl-%s","object":%q,"created":%d,"model":%s,%s}`, a.id, object, a.time.Unix(), a.model, rest)
}

func chatUsage(a *answer) string {
	return fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":%[1]d,"total_tokens":%d}`, a.tokens, 2*a.tokens)
}

func chatWhole(a *answer) string {
	return chatBody(a, "chat.completion",
		`"choices":[{"index":0,"message":{"role":"assistant","content":`+plainjson.Quote(a.text)+`},"finish_reason":"stop"}],`+chatUsage(a))
}

func chatStream(a *answer, s *stream) {
	chunk := func(rest string) { s.event("", chatBody(a, "chat.completion.chunk", rest)) }
	chunk(`"choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]`)
	for text := range a.deltas() {
		chunk(`"choices":[{"index":0,"delta":{"content":` + text + `},"finish_reason":null}]`)
	}
	chunk(`"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]`)
	if a.request.Get("stream_options.include_usage").Bool() {
		chunk(`"choices":[],` + chatUsage(a))
	}
	s.event("", "[DONE]")
}

func responsesBody(a *answer, status, output, usage string) string {
	return fmt.Sprintf(`{"id":"resp_%s","object":"response","created_at":%d,"status":%q,"model":%s,"output":[%s],`+
		`"error":null,"incomplete_details":null,"parallel_tool_calls":true,"tool_choice":"auto","tools":[],"usage":%s}`,
		a.id, a.time.Unix(), status, a.model, output, usage)
}

func responsesItem(a *answer, status, content string) string {
	return fmt.Sprintf(`{"id":"msg_%s","type":"message","role":"assistant","status":%q,"content":[%s]}`, a.id, status, content)
}

func responsesPart(text string) string {
	return `{"type":"output_text","text":` + plainjson.Quote(text) + `,"annotations":[]}`
}

func responsesWhole(a *answer) string {
	usage := fmt.Sprintf(`{"input_tokens":%d,"input_tokens_details":{"cached_tokens":0,"cache_write_tokens":0},`+
		`"output_tokens":%[1]d,"output_tokens_details":{"reasoning_tokens":0},"total_tokens":%d}`, a.tokens, 2*a.tokens)
	return responsesBody(a, "completed", responsesItem(a, "completed", responsesPart(a.text)), usage)
}

func responsesStream(a *answer, s *stream) {
	event := func(name, members string) {
		s.typed("response."+name, `,"sequence_number":%d,%s`, s.events, members)
	}
	started := `"response":` + responsesBody(a, "in_progress", "", "null")
	inPart := `"item_id":"msg_` + a.id + `","output_index":0,"content_index":0,`
	event("created", started)
	event("in_progress", started)
	event("output_item.added", `"output_index":0,"item":`+responsesItem(a, "in_progress", ""))
	event("content_part.added", inPart+`"part":`+responsesPart(""))
	for text := range a.deltas() {
		event("output_text.delta", inPart+`"delta":`+text+`,"logprobs":[]`)
	}
	event("output_text.done", inPart+`"text":`+plainjson.Quote(a.text)+`,"logprobs":[]`)
	event("content_part.done", inPart+`"part":`+responsesPart(a.text))
	event("output_item.done", `"output_index":0,"item":`+responsesItem(a, "completed", responsesPart(a.text)))
	event("completed", `"response":`+responsesWhole(a))
}

func anthropicBody(a *answer, content, stopReason string, output int) string {
	return fmt.Sprintf(`{"id":"msg_%s","type":"message","role":"assistant","model":%s,"content":[%s],`+
		`"stop_reason":%s,"stop_sequence":null,"usage":{"input_tokens":%d,"output_tokens":%d}}`,
		a.id, a.model, content, stopReason, a.tokens, output)
}

func anthropicWhole(a *answer) string {
	return anthropicBody(a, `{"type":"text","text":`+plainjson.Quote(a.text)+`}`, `"end_turn"`, a.tokens)
}

func anthropicStream(a *answer, s *stream) {
	s.typed("message_start", `,"message":%s`, anthropicBody(a, "", "null", 0))
	s.typed("content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`)
	for text := range a.deltas() {
		s.typed("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":%s}`, text)
	}
	s.typed("content_block_stop", `,"index":0`)
	s.typed("message_delta", `,"delta":{"stop_reason":"end_turn","stop_sequence":null},"usage":{"output_tokens":%d}`, a.tokens)
	s.typed("message_stop", "")
}

func geminiBody(a *answer, text string, last bool) string {
	var finish, usage string
	if last {
		finish = `,"finishReason":"STOP"`
		usage = fmt.Sprintf(`,"usageMetadata":{"promptTokenCount":%d,"candidatesTokenCount":%[1]d,"totalTokenCount":%d}`, a.tokens, 2*a.tokens)
	}
	return fmt.Sprintf(`{"candidates":[{"index":0,"content":{"role":"model","parts":[{"text":%s}]}%s}]%s,"modelVersion":%s,"responseId":%q}`,
		text, finish, usage, a.model, a.id)
}

func geminiWhole(a *answer) string { return geminiBody(a, plainjson.Quote(a.text), true) }

func geminiStream(a *answer, s *stream) {
	for text := range a.deltas() {
		s.event("", geminiBody(a, text, false))
	}
	s.event("", geminiBody(a, `""`, true))
}

func ollamaBody(a *answer, text string, last bool) string {
	done := "false"
	if last {
		done = fmt.Sprintf(`true,"done_reason":"stop","prompt_eval_count":%d,"eval_count":%[1]d`, a.tokens)
	}
	return fmt.Sprintf(`{"model":%s,"created_at":%q,"message":{"role":"assistant","content":%s},"done":%s}`,
		a.model, a.time.Format(time.RFC3339Nano), text, done)
}

func ollamaWhole(a *answer) string { return ollamaBody(a, plainjson.Quote(a.text), true) }

func ollamaStream(a *answer, s *stream) {
	for text := range a.deltas() {
		s.event("", ollamaBody(a, text, false))
	}
	s.event("", ollamaBody(a, `""`, true))
}
