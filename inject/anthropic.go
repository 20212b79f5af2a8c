package inject

import (
	"bytes"
	"fmt"
	"net/http"

	"github.com/preface/preface/inject/reply"
	"github.com/preface/preface/inject/scan"
)

// Anthropic is Anthropic's Messages API.
var Anthropic = &API{
	Name: "anthropic", Reply: reply.Anthropic,
	shape:       scan.Compile(anthropicKeys(), scan.Exact),
	read:        readAnthropic,
	textPart:    `{"type":"text","text":`,
	errorBody:   anthropicError,
	breakpoints: true,
	attribution: true,
}

func anthropicKeys() scan.Keys {
	text := func() scan.Keys { return withMarkers(scan.Keys{"type": nil, "text": nil}) }
	inResult := text()
	inResult["content"], inResult["tool_name"] = text(), nil
	inResult["source"] = scan.Keys{"type": nil, "data": nil, "content": text()}
	inResult["citations"] = scan.Keys{"enabled": nil}
	return topKeys(withMarkers(scan.Keys{
		"system": text(),
		"messages": {"role": nil, "content": withMarkers(scan.Keys{
			"type": nil, "text": nil, "id": nil, "name": nil, "tool_use_id": nil, "content": inResult,
			"source": {"type": nil}, "caller": {"type": nil}, "tool": {"name": nil},
		})},
		"tools":       withMarkers(scan.Keys{"type": nil, "name": nil, "mcp_server_name": nil, "defer_loading": nil, "=input_schema": nil}),
		"tool_choice": {"type": nil, "name": nil},
		"mcp_servers": {"name": nil},
		"thread":      {"type": nil, "previous_message_id": nil},
		"thinking":    {"type": nil, "block_binding": {"prefix_mismatch_behavior": nil}},
	}))
}

func readAnthropic(r *Request) error {
	list := r.root.Get("messages")
	if err := objects(list, "messages"); err != nil {
		return err
	}
	r.autoBreakpoint = r.cacheMarker(r.root).IsSet()
	thread := r.root.Get("thread")
	r.state.kept = thread.IsSet()
	if thread.Get("type").Is("continue") {
		if r.Continues = string(thread.Get("previous_message_id").Text()); r.Continues == "" {
			return errThreadNotFound
		}
		r.state.fixed = true
	}

	system := r.root.Get("system")
	r.system.insertMember(r.root, "system")
	if err := r.addSystem(system, system); err != nil {
		return err
	}
	r.readAnthropicTools()

	index := 0
	for item := range list.Children() {
		role := speaker(item)
		m := r.addMessage(item, item.Get("content"), index, role)
		var last scan.Value
		for block := range m.content.Items() {
			// The provider's cache lookup counts a run of calls, or of results, as one block.
			if kind := block.Get("type"); kind.Sum() != last.Sum() || !kind.Is("tool_use") && !kind.Is("tool_result") {
				m.blocks, last = m.blocks+1, kind
			}
			r.readAnthropicBlock(m, block)
		}
		if role == aside {
			r.readToolMentions(m.value, m.content)
		}
		index++
	}
	return nil
}

func (r *Request) readAnthropicTools() {
	tools, choice := r.root.Get("tools"), r.root.Get("tool_choice")
	list := r.addToolList(noList, tools, choice)
	for v := range tools.Items() {
		r.cacheMarker(v)
		name := first(v.Get("name"), v.Get("mcp_server_name"), v.Get("type")).Text()
		r.addTool(tool{value: v, name: name, list: list, late: v.Get("defer_loading").IsTrue()})
	}
	if servers := r.root.Get("mcp_servers"); servers.IsSet() {
		list := r.addToolList(noList, servers)
		for v := range servers.Items() {
			r.addTool(tool{value: v, name: v.Get("name").Text(), list: list, late: true})
		}
	}
	r.choice.required = choice.Get("type").Is("any")
	if choice.Get("type").Is("tool") {
		r.choice.forced = append(r.choice.forced, choice.Get("name").Text())
	}
}

func (r *Request) readAnthropicBlock(m *message, block scan.Value) {
	if text := textOf(block); text.Exists() {
		// A string inside an array is not a block, and could not take a marker.
		if !isBlank(text.Text()) && (block != text || block == m.content) {
			m.markable = block
		}
		return
	}
	switch string(block.Get("type").Text()) {
	case "thinking", "redacted_thinking", "compaction":
		m.bound = true
	case "image", "document", "search_result":
		m.markable = block
	case "tool_use":
		caller := block.Get("caller").Get("type")
		id := block.Get("id")
		forCode := caller.IsSet() && !caller.Is("direct")
		r.addCall(id, call{id: id.Text(), name: block.Get("name").Text(), hidden: forCode})
		if !forCode {
			m.markable = block
		}
	case "tool_result":
		tool := r.startResult(block.Get("tool_use_id"), scan.Value{})
		if !tool.hidden {
			m.markable = block
		}
		r.readAnthropicResult(block.Get("content"), tool)
	}
}

// readToolMentions reads the blocks that name a tool: a later system message's additions and removals, and a
// search's references. The provider refuses one whose definition is gone. holder goes with the last block.
func (r *Request) readToolMentions(holder, content scan.Value) {
	list := r.addToolList(noList, holder)
	for block := range content.Children() {
		if name := first(block.Get("tool").Get("name"), block.Get("tool_name")); name.IsSet() {
			r.addTool(tool{value: block, name: name.Text(), list: list, late: true, mention: true})
		} else {
			r.toolLists[list].left++
		}
	}
}

// readAnthropicResult adds texts where they stand, since some blocks allow no neighbours.
func (r *Request) readAnthropicResult(content scan.Value, tool call) {
	r.addResults(content, tool)
	if content.Kind() == scan.Array {
		r.readToolMentions(scan.Value{}, content)
	}
	for block := range content.Children() {
		switch source := block.Get("source"); {
		case block.Get("type").Is("search_result"):
			r.addResults(block.Get("content"), tool)
		case !block.Get("type").Is("document"):
		case source.Get("type").Is("content"):
			r.addResults(source.Get("content"), tool)
		case source.Get("type").Is("text") && !block.Get("citations").Get("enabled").IsTrue():
			// Citations of plain text count characters, which a marker would shift.
			r.addResult(source.Get("data"), tool)
		}
	}
}

// staysFirst reports whether a leading system block must stay where it is.
// Anthropic strips Claude Code's attribution block only if it comes first and
// alone, and subscription logins may depend on the line that follows it.
func staysFirst(text []byte) bool {
	identity := bytes.HasPrefix(text, []byte("You are Claude Code,")) || bytes.HasPrefix(text, []byte("You are a Claude agent,"))
	return isAttribution(text) || identity && bytes.IndexByte(text, '\n') < 0
}

func isAttribution(text []byte) bool {
	return bytes.HasPrefix(text, []byte("x-anthropic-billing-header:"))
}

// errThreadNotFound makes Anthropic's clients send their whole history in a new thread.
var errThreadNotFound = &Error{http.StatusNotFound, "thread_not_found", "this thread does not hold the current prompt; send the whole conversation in a new thread"}

func anthropicError(e *Error, message string) string {
	kind := errorType(e.Status, "api_error")
	switch e.Status {
	case http.StatusRequestEntityTooLarge:
		kind = "request_too_large"
	case http.StatusGatewayTimeout:
		kind = "timeout_error"
	}
	return fmt.Sprintf(`{"type":"error","error":{"type":%q,"message":%s,"details":{"error_code":%q}}}`, kind, message, e.Code)
}
