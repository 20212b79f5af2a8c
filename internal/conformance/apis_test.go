package conformance

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// A chat is a request in no API's format.
type chat struct {
	model  string
	system []string
	// parts sends system and user text as arrays, and cached puts a cache marker on the last system part.
	parts, cached bool
	turns         []turn
	tools         []string
	// choice is a tool's name, or anyTool.
	choice   string
	controls any
}

const anyTool = "*"

// A turn is a user's text, a reply, or a call to a tool and its result.
type turn struct{ role, text, tool string }

func user(text string) turn         { return turn{role: "user", text: text} }
func assistant(text string) turn    { return turn{role: "assistant", text: text} }
func result(tool, text string) turn { return turn{text: text, tool: tool} }

// hello is one user message under the given system texts.
func hello(system ...string) chat { return chat{system: system, turns: []turn{user("Hi")}} }

// A view is what a provider reads in a request.
type view struct {
	// system and users are contents: strings, or arrays of parts.
	system  *node
	users   []*node
	results []*node
	// items counts the messages after the system prompt.
	items int
	// tools are the names in toolList, and choice says which to call.
	tools            []string
	toolList, choice *node
}

func (v view) prompt() string { return v.system.joined() }

// said returns each user message, with a blank line between its parts.
func (v view) said() (texts []string) {
	for _, content := range v.users {
		texts = append(texts, strings.Join(content.texts(), "\n\n"))
	}
	return texts
}

func (v view) returned() (texts []string) {
	for _, content := range v.results {
		texts = append(texts, content.joined())
	}
	return texts
}

type (
	obj  = map[string]any
	list = []any
)

type api struct {
	name, path string
	// history is the key of the list of messages.
	history string
	// What the format can express.
	hasStrings, hasParts, hasChoice bool
	cacheMarker                     string

	build        func(c chat) obj
	read         func(root *node) view
	errorMessage func(root *node, status int) string
}

func (a *api) target(c chat) string { return strings.Replace(a.path, "MODEL", cmp.Or(c.model, "m"), 1) }

func (a *api) body(c chat) []byte {
	body := a.build(c)
	if !strings.Contains(a.path, "MODEL") {
		body["model"] = cmp.Or(c.model, "m")
	}
	if c.controls != nil {
		body["preface"] = c.controls
	}
	encoded, _ := json.Marshal(body)
	return encoded
}

var apis = []*api{
	{"chat", "/v1/chat/completions", "messages", true, true, true, "cache_control", buildChat, readChat, openAIError},
	{"responses", "/v1/responses", "input", true, true, true, "prompt_cache_breakpoint", buildResponses, readResponses, openAIError},
	{"anthropic", "/v1/messages", "messages", true, true, true, "cache_control", buildAnthropic, readAnthropic, anthropicError},
	{"gemini", "/v1beta/models/MODEL:generateContent", "contents", false, true, true, "", buildGemini, readGemini, geminiError},
	{"ollama", "/api/chat", "messages", true, false, false, "", buildOllama, readChat, ollamaError},
}

// content is texts as a string, or as parts of the given type.
func (c chat) content(kind string, texts ...string) any {
	if !c.parts {
		return strings.Join(texts, "\n\n")
	}
	var parts list
	for _, text := range texts {
		parts = append(parts, obj{"type": kind, "text": text})
	}
	return parts
}

func (c chat) systemContent(kind, marker string) any {
	content := c.content(kind, c.system...)
	if parts, ok := content.(list); ok && c.cached {
		parts[len(parts)-1].(obj)[marker] = obj{"ttl": "1h"}
	}
	return content
}

// addTools gives body its tools, and the choice of any tool or of a named one.
func (c chat) addTools(body obj, define func(name string) obj, anyOne, named any) obj {
	var tools list
	for _, name := range c.tools {
		tools = append(tools, define(name))
	}
	if tools != nil {
		body["tools"] = tools
	}
	if c.choice == anyTool {
		body["tool_choice"] = anyOne
	} else if c.choice != "" {
		body["tool_choice"] = named
	}
	return body
}

func readTools(root *node) view {
	v := view{toolList: root.get("tools"), choice: root.get("tool_choice")}
	for _, tool := range v.toolList.items() {
		v.tools = append(v.tools, cmp.Or(tool.get("function"), tool).get("name").text())
	}
	return v
}

func function(name string) obj { return obj{"type": "function", "function": obj{"name": name}} }

func buildChat(c chat) obj {
	var messages list
	if c.system != nil {
		messages = list{obj{"role": "system", "content": c.systemContent("text", "cache_control")}}
	}
	for i, t := range c.turns {
		if t.tool == "" {
			messages = append(messages, obj{"role": t.role, "content": c.content("text", t.text)})
			continue
		}
		call, id := function(t.tool), fmt.Sprint("c", i)
		call["id"] = id
		messages = append(messages, obj{"role": "assistant", "tool_calls": list{call}},
			obj{"role": "tool", "tool_call_id": id, "content": c.content("text", t.text)})
	}
	return c.addTools(obj{"messages": messages}, function, "required", function(c.choice))
}

func buildOllama(c chat) obj {
	var messages list
	if c.system != nil {
		messages = list{obj{"role": "system", "content": strings.Join(c.system, "\n\n")}}
	}
	for _, t := range c.turns {
		if t.tool == "" {
			messages = append(messages, obj{"role": t.role, "content": t.text})
			continue
		}
		messages = append(messages, obj{"role": "assistant", "tool_calls": list{function(t.tool)}},
			obj{"role": "tool", "tool_name": t.tool, "content": t.text})
	}
	c.choice = ""
	return c.addTools(obj{"messages": messages, "stream": false}, function, nil, nil)
}

func isSystem(message *node) bool {
	role := message.get("role").text()
	return (role == "system" || role == "developer") && message.get("type").text() != "additional_tools"
}

func readChat(root *node) view {
	v := readTools(root)
	for i, m := range root.get("messages").items() {
		if i == 0 && isSystem(m) {
			v.system = m.get("content")
			continue
		}
		switch v.items++; m.get("role").text() {
		case "user":
			v.users = append(v.users, m.get("content"))
		case "tool", "function":
			v.results = append(v.results, m.get("content"))
		}
	}
	return v
}

func buildResponses(c chat) obj {
	body, input := obj{}, list{}
	if c.system != nil && c.parts {
		input = list{obj{"role": "developer", "content": c.systemContent("input_text", "prompt_cache_breakpoint")}}
	} else if c.system != nil {
		body["instructions"] = c.content("", c.system...)
	}
	for i, t := range c.turns {
		if t.tool == "" {
			input = append(input, obj{"role": t.role, "content": c.content("input_text", t.text)})
			continue
		}
		id := fmt.Sprint("c", i)
		input = append(input, obj{"type": "function_call", "call_id": id, "name": t.tool, "arguments": "{}"},
			obj{"type": "function_call_output", "call_id": id, "output": c.content("input_text", t.text)})
	}
	body["input"] = input
	define := func(name string) obj { return obj{"type": "function", "name": name} }
	return c.addTools(body, define, "required", define(c.choice))
}

func readResponses(root *node) view {
	v := readTools(root)
	v.system = root.get("instructions")
	for i, item := range root.get("input").items() {
		if i == 0 && isSystem(item) && v.system == nil {
			v.system = item.get("content")
			continue
		}
		switch v.items++; {
		case item.is('"'):
			v.users = append(v.users, item)
		case item.get("role").text() == "user":
			v.users = append(v.users, item.get("content"))
		case item.get("caller").get("type").text() == "program":
		case item.get("type").text() == "function_call_output", item.get("type").text() == "custom_tool_call_output":
			v.results = append(v.results, item.get("output"))
		}
	}
	return v
}

func buildAnthropic(c chat) obj {
	body, messages := obj{"max_tokens": 9}, list{}
	if c.system != nil {
		body["system"] = c.systemContent("text", "cache_control")
	}
	for i, t := range c.turns {
		if t.tool == "" {
			messages = append(messages, obj{"role": t.role, "content": c.content("text", t.text)})
			continue
		}
		id := fmt.Sprint("c", i)
		messages = append(messages, obj{"role": "assistant", "content": list{obj{"type": "tool_use", "id": id, "name": t.tool, "input": obj{}}}},
			obj{"role": "user", "content": list{obj{"type": "tool_result", "tool_use_id": id, "content": c.content("text", t.text)}}})
	}
	body["messages"] = messages
	return c.addTools(body, func(name string) obj { return obj{"name": name} }, obj{"type": "any"}, obj{"type": "tool", "name": c.choice})
}

func readAnthropic(root *node) view {
	v := readTools(root)
	v.system = root.get("system")
	for _, m := range root.get("messages").items() {
		before := len(v.results)
		for _, block := range m.get("content").items() {
			if block.get("type").text() == "tool_result" {
				v.results = append(v.results, block.get("content"))
			}
		}
		if v.items++; m.get("role").text() == "user" && len(v.results) == before {
			v.users = append(v.users, m.get("content"))
		}
	}
	return v
}

func buildGemini(c chat) obj {
	body, contents := obj{}, list{}
	add := func(role string, part obj) { contents = append(contents, obj{"role": role, "parts": list{part}}) }
	var system, declarations list
	for _, text := range c.system {
		system = append(system, obj{"text": text})
		body["systemInstruction"] = obj{"parts": system}
	}
	for _, t := range c.turns {
		if t.tool == "" {
			add(strings.Replace(t.role, "assistant", "model", 1), obj{"text": t.text})
			continue
		}
		add("model", obj{"functionCall": obj{"name": t.tool}})
		add("user", obj{"functionResponse": obj{"name": t.tool, "response": obj{"output": t.text}}})
	}
	for _, name := range c.tools {
		declarations = append(declarations, obj{"name": name})
		body["tools"] = list{obj{"functionDeclarations": declarations}}
	}
	if calling := (obj{"mode": "ANY"}); c.choice != "" {
		if body["toolConfig"] = (obj{"functionCallingConfig": calling}); c.choice != anyTool {
			calling["allowedFunctionNames"] = list{c.choice}
		}
	}
	body["contents"] = contents
	return body
}

func readGemini(root *node) view {
	v := view{system: root.get("systemInstruction", "system_instruction").get("parts"), toolList: root.get("tools"), choice: root.get("toolConfig")}
	for _, group := range v.toolList.items() {
		for _, f := range group.get("functionDeclarations").items() {
			v.tools = append(v.tools, f.get("name").text())
		}
	}
	for _, content := range root.get("contents").items() {
		before := len(v.results)
		for _, part := range content.get("parts").items() {
			if response := part.get("functionResponse", "function_response").get("response"); response != nil && len(response.kids) == 1 {
				v.results = append(v.results, response.kids[0])
			} else if response != nil {
				v.results = append(v.results, response)
			}
		}
		if v.items++; content.get("role").text() != "model" && len(v.results) == before {
			v.users = append(v.users, content.get("parts"))
		}
	}
	return v
}

// Each of these returns the message of an error that has its API's shape.

func openAIError(root *node, _ int) string {
	if e := root.get("error"); e.get("type").text() == "invalid_request_error" && e.get("param") != nil && e.get("code").is('"') {
		return e.get("message").text()
	}
	return ""
}

func anthropicError(root *node, status int) string {
	kind := map[int]string{400: "invalid_request_error", 413: "request_too_large"}[status]
	if e := root.get("error"); root.get("type").text() == "error" && e.get("type").text() == kind {
		return e.get("message").text()
	}
	return ""
}

func geminiError(root *node, status int) string {
	if e := root.get("error"); e.get("status").text() == "INVALID_ARGUMENT" && string(e.get("code").raw) == strconv.Itoa(status) {
		return e.get("message").text()
	}
	return ""
}

func ollamaError(root *node, _ int) string { return root.get("error").text() }
