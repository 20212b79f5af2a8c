package main

import (
	"strings"

	"github.com/preface/preface/internal/plainjson"
)

// A shape spells a conversation in one API. Its fields are JSON with these
// holes: $text and $system are strings; $object is a call's arguments as an
// object; $id and $name name a call or a tool; $serial is unique to a reply.
type shape struct {
	name, label string
	path, auth  string
	head, tail  string          // around the messages; tail lacks the closing brace
	messages    map[role]string // a reply holds the same JSON as is later resent, unless replied says otherwise
	replied     map[role]string
	tools, tool string // $tools is the list; a tool has $name, $text and $object
	reply       string // $message is the message, and $stop the reason for stopping
	stop        map[role]string
}

const (
	bearer       = "Authorization: Bearer bench"
	functionTool = `{"type":"function","function":{"name":$name,"description":$text,"parameters":$object}}`
	chatUsage    = `"usage":{"prompt_tokens":1200,"completion_tokens":40,"total_tokens":1240,"prompt_tokens_details":{"cached_tokens":1024}}`
)

var shapes = []*shape{chat, responses, anthropic, gemini, ollama}

var chat = &shape{
	name: "chat", label: "Chat", path: "/v1/chat/completions", auth: bearer,
	head: `{"model":"bench","messages":[{"role":"system","content":$system},`,
	tail: `],"temperature":0.2`,
	messages: map[role]string{
		user:      `{"role":"user","content":$text}`,
		assistant: `{"role":"assistant","content":$text}`,
		call:      `{"role":"assistant","content":null,"tool_calls":[{"id":$id,"type":"function","function":{"name":$name,"arguments":$text}}]}`,
		result:    `{"role":"tool","tool_call_id":$id,"content":$text}`,
	},
	tools: `"tools":[$tools]`, tool: functionTool,
	reply: `{"id":"chatcmpl-$serial","object":"chat.completion","created":1798884000,"model":"bench",` +
		`"choices":[{"index":0,"message":$message,"finish_reason":"$stop"}],` + chatUsage + `}`,
	stop: map[role]string{assistant: "stop", call: "tool_calls"},
}

var responses = &shape{
	name: "responses", label: "Responses", path: "/v1/responses", auth: bearer,
	head: `{"model":"bench","instructions":$system,"input":[`,
	tail: `],"temperature":0.2`,
	messages: map[role]string{
		user:      `{"role":"user","content":$text}`,
		assistant: `{"type":"message","role":"assistant","content":[{"type":"output_text","text":$text,"annotations":[]}]}`,
		call:      `{"type":"function_call","call_id":$id,"name":$name,"arguments":$text}`,
		result:    `{"type":"function_call_output","call_id":$id,"output":$text}`,
	},
	tools: `"tools":[$tools]`, tool: `{"type":"function","name":$name,"description":$text,"parameters":$object}`,
	reply: `{"id":"resp_$serial","object":"response","created_at":1798884000,"status":"completed","model":"bench","output":[$message],` +
		`"usage":{"input_tokens":1200,"input_tokens_details":{"cached_tokens":1024},"output_tokens":40,"total_tokens":1240}}`,
}

var anthropic = &shape{
	name: "anthropic", label: "Anthropic", path: "/v1/messages", auth: "X-Api-Key: bench\r\nAnthropic-Version: 2023-06-01",
	head: `{"model":"bench","system":$system,"messages":[`,
	tail: `],"max_tokens":1024`,
	messages: map[role]string{
		user:      `{"role":"user","content":$text}`,
		assistant: `{"role":"assistant","content":[{"type":"text","text":$text}]}`,
		call:      `{"role":"assistant","content":[{"type":"tool_use","id":$id,"name":$name,"input":$object}]}`,
		result:    `{"role":"user","content":[{"type":"tool_result","tool_use_id":$id,"content":$text}]}`,
	},
	replied: map[role]string{
		assistant: `{"type":"text","text":$text}`,
		call:      `{"type":"tool_use","id":$id,"name":$name,"input":$object}`,
	},
	tools: `"tools":[$tools]`, tool: `{"name":$name,"description":$text,"input_schema":$object}`,
	reply: `{"id":"msg_$serial","type":"message","role":"assistant","model":"bench","content":[$message],"stop_reason":"$stop",` +
		`"usage":{"input_tokens":176,"cache_read_input_tokens":1024,"cache_creation_input_tokens":0,"output_tokens":40}}`,
	stop: map[role]string{assistant: "end_turn", call: "tool_use"},
}

var gemini = &shape{
	name: "gemini", label: "Gemini", path: "/v1beta/models/bench:generateContent", auth: "X-Goog-Api-Key: bench",
	head: `{"systemInstruction":{"parts":[{"text":$system}]},"contents":[`,
	tail: `],"generationConfig":{"temperature":0.2}`,
	messages: map[role]string{
		user:      `{"role":"user","parts":[{"text":$text}]}`,
		assistant: `{"role":"model","parts":[{"text":$text}]}`,
		call:      `{"role":"model","parts":[{"functionCall":{"name":$name,"args":$object}}]}`,
		result:    `{"role":"user","parts":[{"functionResponse":{"name":$name,"response":{"output":$text}}}]}`,
	},
	tools: `"tools":[{"functionDeclarations":[$tools]}]`, tool: `{"name":$name,"description":$text,"parametersJsonSchema":$object}`,
	reply: `{"candidates":[{"content":$message,"finishReason":"STOP","index":0}],"modelVersion":"bench","responseId":"$serial",` +
		`"usageMetadata":{"promptTokenCount":1200,"cachedContentTokenCount":1024,"candidatesTokenCount":40,"totalTokenCount":1240}}`,
}

var ollama = &shape{
	name: "ollama", label: "Ollama", path: "/api/chat", auth: bearer,
	head: chat.head,
	tail: `],"stream":false`,
	messages: map[role]string{
		user:      chat.messages[user],
		assistant: chat.messages[assistant],
		call:      `{"role":"assistant","content":"","tool_calls":[{"function":{"name":$name,"arguments":$object}}]}`,
		result:    `{"role":"tool","tool_name":$name,"content":$text}`,
	},
	tools: chat.tools, tool: functionTool,
	reply: `{"model":"bench","created_at":"2027-01-02T10:00:00Z","message":$message,"done":true,"done_reason":"stop",` +
		`"total_duration":812000000,"prompt_eval_count":1200,"eval_count":40}`,
}

// fill replaces holes, given in pairs with their values. Values are not searched for holes.
func fill(template string, pairs ...string) string {
	return strings.NewReplacer(pairs...).Replace(template)
}

func spell(template string, m message) string {
	return fill(template, "$text", plainjson.Quote(m.text), "$object", m.text, "$id", plainjson.Quote(m.callID), "$name", plainjson.Quote(m.tool))
}

// closing is all of a request that follows its messages.
func (s *shape) closing(tools []tool, more string) string {
	if len(tools) == 0 {
		return s.tail + more + "}"
	}
	list := make([]string, len(tools))
	for i, t := range tools {
		list[i] = fill(s.tool, "$name", plainjson.Quote(t.name), "$text", plainjson.Quote(t.description), "$object", t.schema)
	}
	return s.tail + more + "," + fill(s.tools, "$tools", strings.Join(list, ",")) + "}"
}

// answer is the body of the reply that delivers m.
func (s *shape) answer(m message, serial string) string {
	template, ok := s.replied[m.role]
	if !ok {
		template = s.messages[m.role]
	}
	return fill(s.reply, "$message", spell(template, m), "$stop", s.stop[m.role], "$serial", serial)
}

// chatEvents is a streamed Chat reply of n events, with usage.
func chatEvents(n int) []string {
	chunk := func(rest string) string {
		return `data: {"id":"chatcmpl-` + stamp + `","object":"chat.completion.chunk","created":1798884000,"model":"bench",` + rest + "}\n\n"
	}
	delta := func(delta, finish string) string {
		return chunk(`"choices":[{"index":0,"delta":` + delta + `,"finish_reason":` + finish + `}],"usage":null`)
	}
	events := []string{delta(`{"role":"assistant","content":""}`, "null")}
	for i := range n - 4 {
		events = append(events, delta(`{"content":`+plainjson.Quote(" "+words[i*7%len(words)])+`}`, "null"))
	}
	return append(events, delta("{}", `"stop"`), chunk(`"choices":[],`+chatUsage), "data: [DONE]\n\n")
}
