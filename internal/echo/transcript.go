package echo

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// transcribe writes out a request's messages, each under a heading that names
// its role. The APIs' field names do not clash, so one reading serves them all.
func transcribe(request gjson.Result) string {
	if nested := field(request, "generateContentRequest", "generate_content_request"); nested.IsObject() {
		request = nested
	}
	var t transcript
	t.content("system", field(request, "system", "instructions", "systemInstruction", "system_instruction"), 0)
	for _, message := range field(request, "messages", "input", "contents").Array() {
		t.role = ""
		t.message(message)
	}
	return cmp.Or(t.String(), "(no messages)")
}

// field returns the first of an object's named members that is not null.
func field(object gjson.Result, names ...string) gjson.Result {
	for _, name := range names {
		if v := object.Get(name); v.Type != gjson.Null {
			return v
		}
	}
	return gjson.Result{}
}

type transcript struct {
	strings.Builder
	role string // of the heading in force
}

var earlierEcho = regexp.MustCompile(`^\[(system|developer|user)\]\n`)

func (t *transcript) add(role, text string) {
	if text == "" {
		return
	}
	// Repeating earlier answers would double the text with every turn.
	if role == "assistant" && earlierEcho.MatchString(text) {
		text = fmt.Sprintf("(an earlier echo, %d bytes)", len(text))
	}
	if t.Len() > 0 {
		t.WriteString("\n\n")
	}
	if role != t.role {
		t.role = role
		t.WriteString("[" + role + "]\n")
	}
	t.WriteString(text)
}

func (t *transcript) message(message gjson.Result) {
	role := cmp.Or(strings.ToLower(message.Get("role").Str), "user")
	if role == "model" {
		role = "assistant"
	}
	switch kind := message.Get("type").Str; {
	case !message.IsObject():
		t.add(role, message.Str)
	case kind == "" || kind == "message":
		t.content(role, field(message, "content", "parts"), 0)
		for _, call := range field(message, "tool_calls", "function_call").Array() {
			t.call(call)
		}
	case strings.HasSuffix(kind, "_output"):
		t.content("tool", message.Get("output"), 0)
	case strings.HasSuffix(kind, "_call"):
		t.call(message)
	default:
		t.add(kind, "(not shown)")
	}
}

func (t *transcript) call(call gjson.Result) {
	if inner := field(call, "function", "custom", "functionCall", "function_call"); inner.IsObject() {
		call = inner
	}
	t.add("assistant", field(call, "name", "type").Str+"("+field(call, "arguments", "input", "args", "action").String()+")")
}

// maxDepth is as deep as any API puts text: in a document in a tool result.
const maxDepth = 4

// content writes a string, a part, or a list of either.
func (t *transcript) content(role string, content gjson.Result, depth int) {
	if depth == maxDepth {
		return
	}
	for _, part := range content.Array() {
		kind := part.Get("type").Str
		result := field(part, "functionResponse", "function_response")
		inner := field(part, "content", "parts")
		switch text := field(part, "text", "stdout"); {
		case !part.IsObject():
			t.add(role, part.Str)
		case text.Exists():
			t.add(role, text.Str)
			t.add(role, part.Get("stderr").Str)
		case kind == "tool_result":
			t.role = ""
			t.content("tool", inner, depth+1)
		case result.Exists():
			t.role = ""
			t.add("tool", result.Get("response").Raw)
		case kind == "tool_use" || field(part, "functionCall", "function_call").Exists():
			t.call(part)
		case inner.Exists():
			t.content(role, inner, depth+1)
		default:
			t.add(role, "("+cmp.Or(kind, "attachment")+")")
		}
	}
}
