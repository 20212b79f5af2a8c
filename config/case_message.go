package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"
)

// messages reads a conversation that a model can answer: each call has its
// result, and the user or a tool speaks last.
func (n node) messages() (messages []Message) {
	before := len(n.l.problems)
	items := n.items()
	for _, item := range items {
		messages = append(messages, item.message())
	}
	if len(n.l.problems) > before || len(messages) == 0 {
		return messages
	}
	var open []ToolCall
	for i := range messages {
		m := &messages[i]
		switch j := slices.IndexFunc(open, func(c ToolCall) bool { return c.ID == m.CallID }); {
		case m.Role == "tool" && j < 0:
			items[i].fail("answers no open tool call", "give it the tool_call_id of a call in the assistant message before it")
		case m.Role == "tool":
			m.Tool = open[j].Name
			open = slices.Delete(open, j, j+1)
		case len(open) > 0:
			items[i].fail(fmt.Sprintf("comes before the result of call %q", open[0].ID), "add a tool message for each call")
			return messages
		case m.Role == "system" && i > 0 && messages[i-1].Role != "system":
			items[i].fail("is a system message after the start", "put text for one turn under extra")
		default:
			open = slices.Clone(m.Calls)
		}
	}
	if last := len(messages) - 1; len(open) > 0 || messages[last].Role != "user" && messages[last].Role != "tool" {
		items[last].fail("leaves the model nothing to answer", "end with a user message, or with the result of each tool call")
	}
	return messages
}

func (n node) message() (m Message) {
	before := len(n.l.problems)
	fields{
		"role":         set(&m.Role, oneOf("user", "assistant", "tool", "system")),
		"content":      set(&m.Content, node.text),
		"tool_calls":   set(&m.Calls, listOf(node.toolCall)),
		"tool_call_id": set(&m.CallID, node.word),
		"name":         func(n node) { n.text() }, // logs have it on tool messages; the call already says it
	}.read(n)
	switch {
	case len(n.l.problems) > before:
	case m.Role == "":
		n.fail("has no role", "use one of user, assistant, tool, system")
	case len(m.Calls) > 0 && m.Role != "assistant", m.CallID != "" && m.Role != "tool":
		n.fail("has a key of another role", "tool_calls belongs to assistant, and tool_call_id to tool")
	case m.Content == "" && len(m.Calls) == 0 && m.Role != "tool":
		n.fail("has no content", "put quotes around text that starts with #")
	}
	return m
}

func (n node) toolCall() ToolCall {
	c, before := ToolCall{Arguments: []byte("{}")}, len(n.l.problems)
	n.function(fields{"id": set(&c.ID, node.word)}, fields{"name": set(&c.Name, node.word), "arguments": set(&c.Arguments, node.object)})
	if (c.ID == "" || c.Name == "") && len(n.l.problems) == before {
		n.fail("needs an id and a function's name", "write {id: c1, function: {name: find_order, arguments: {id: 7}}}")
	}
	return c
}

func (n node) tool() Tool {
	t, before := Tool{Parameters: []byte(`{"type":"object","properties":{}}`)}, len(n.l.problems)
	n.function(fields{}, fields{
		"name": set(&t.Name, node.word), "description": set(&t.Description, node.text), "parameters": set(&t.Parameters, node.object),
	})
	if t.Name == "" && len(n.l.problems) == before {
		n.fail("has no name", "write {name: find_order, description: ..., parameters: ...}")
	}
	return t
}

// function reads a function's keys from under "function", as Chat Completions has them, or from beside the outer keys.
func (n node) function(outer, inner fields) {
	outer["type"], outer["function"] = func(n node) { oneOf("function")(n) }, inner.read
	for key, read := range inner {
		outer[key] = read
	}
	outer.read(n)
}

// object reads a JSON object that is written as a mapping, or as text.
func (n node) object() json.RawMessage {
	if n.Kind == yaml.MappingNode {
		return n.appendJSON(nil)
	}
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(n.Value)) != nil || compact.Bytes()[0] != '{' {
		n.fail("is not a JSON object", `write a mapping, or JSON in single quotes, as in '{"id": 7}'`)
	}
	return compact.Bytes()
}

// appendJSON keeps the order of keys. A number that JSON cannot spell the same way, such as 007, stays text.
func (n node) appendJSON(b []byte) []byte {
	closed := func(b []byte, end byte) []byte { return append(bytes.TrimSuffix(b, []byte(",")), end) }
	switch tag := n.ShortTag(); {
	case n.Kind == yaml.SequenceNode:
		b = append(b, '[')
		for _, item := range n.items() {
			b = append(item.appendJSON(b), ',')
		}
		return closed(b, ']')
	case n.Kind == yaml.MappingNode:
		b = append(b, '{')
		for _, e := range n.entries() {
			if e.value.null() && e.value.Value == "" {
				e.value.pairValue()
			}
			key, _ := json.Marshal(e.key.Value)
			b = append(e.value.appendJSON(append(append(b, key...), ':')), ',')
		}
		return closed(b, '}')
	case n.null():
		return append(b, "null"...)
	case tag == "!!bool":
		return fmt.Append(b, n.boolean())
	case (tag == "!!int" || tag == "!!float") && json.Valid([]byte(n.Value)):
		return append(b, n.Value...)
	}
	text, _ := json.Marshal(n.Value)
	return append(b, text...)
}
