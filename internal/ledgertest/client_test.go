package ledgertest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/preface/preface/inject"
)

type object = map[string]any

// A message is one step of a client's own history.
type message struct {
	role, text string
	// call is the id of the tool call that it makes or answers.
	call      string
	signature string
	// id is the provider's, for a reply.
	id string
}

// A client keeps a conversation as an application would: without anything that preface added.
type client struct {
	w             *world
	api           *inject.API
	prefix, model string
	system        string
	tools         []string
	header        http.Header
	fields        object
	history       []message
	// held counts the messages that the provider holds, and the client leaves out.
	held int

	stream, parts, escapes bool
	// marks puts a cache marker on the last message.
	marks bool
	// developer and references are for Responses: system text as an item, and replies by their ids.
	developer, references bool
}

func (w *world) client(api *inject.API, stream bool) *client {
	return &client{
		w: w, api: api, stream: stream, model: "model-a", system: "CLIENT-RULES",
		header: http.Header{"Authorization": {"Bearer shared-key"}, "Content-Type": {"application/json"}}, fields: object{},
	}
}

// fork returns a client that is the same so far.
func (c *client) fork() *client {
	f := *c
	f.header, f.fields, f.history = c.header.Clone(), maps.Clone(c.fields), slices.Clone(c.history)
	return &f
}

// with sets X-Preface-name from now on. An empty value removes it.
func (c *client) with(name, value string) *client {
	if c.header.Set("X-Preface-"+name, value); value == "" {
		c.header.Del("X-Preface-" + name)
	}
	return c
}

// at puts a clock line in the client's system text.
func (c *client) at(minute int) *client {
	rules, _, _ := strings.Cut(c.system, "\nCurrent time:")
	c.system = fmt.Sprintf("%s\nCurrent time: 2031-05-06 %02d:%02d", rules, 10+minute/60%10, minute%60)
	return c
}

// say starts a user turn. Without an answer, the model gives one that is like no other.
func (c *client) say(text string, a ...answer) *exchange {
	c.w.t.Helper()
	c.history = append(c.history, message{role: "user", text: text})
	return c.send(a...)
}

// result answers the last tool call.
func (c *client) result(a ...answer) *exchange {
	c.w.t.Helper()
	c.history = append(c.history, message{role: "tool", text: c.w.unique("result"), call: c.history[len(c.history)-1].call})
	return c.send(a...)
}

// regenerate asks for the last reply again.
func (c *client) regenerate(a ...answer) *exchange {
	c.w.t.Helper()
	c.history = c.history[:len(c.history)-1]
	return c.send(a...)
}

func (c *client) send(given ...answer) *exchange {
	c.w.t.Helper()
	a := append(given, answer{})[0]
	a.text, a.stream = cmp.Or(a.text, c.w.unique("reply")), c.stream
	x := c.post(c.path(), a)
	if x.status == http.StatusOK {
		if !bytes.Contains(x.reply, encode(a.text)) {
			c.w.t.Fatalf("the reply %q did not reach the client, which got %s", a.text, x.reply)
		}
		c.history = append(c.history, x.message)
	}
	return x
}

func (c *client) post(path string, a answer) *exchange {
	c.w.t.Helper()
	c.w.provider.expect(c.api, a)
	body := encode(c.body())
	if c.escapes {
		var spaced bytes.Buffer
		c.w.must(json.Indent(&spaced, body, "", " "))
		body = bytes.ReplaceAll(spaced.Bytes(), []byte("o"), []byte(`\u006f`))
	}
	x := &exchange{t: c.w.t}
	x.status, x.header, x.reply = c.w.post(c.prefix+path, c.header.Clone(), body)
	x.received, x.attempts = c.w.provider.last()
	return x
}

func encode(v any) []byte {
	b, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return b
}

func (c *client) path() string {
	if c.api == inject.Gemini && c.stream {
		return "/v1beta/models/" + c.model + ":streamGenerateContent?alt=sse"
	}
	return map[*inject.API]string{
		inject.Chat: "/v1/chat/completions", inject.Responses: "/v1/responses", inject.Anthropic: "/v1/messages",
		inject.Gemini: "/v1beta/models/" + c.model + ":generateContent", inject.Ollama: "/api/chat",
	}[c.api]
}

// systemIsMessage reports whether the system text takes the first place among the messages.
func (c *client) systemIsMessage() bool {
	return c.system != "" && (c.api == inject.Chat || c.api == inject.Ollama || c.developer)
}

// place names the i-th item of the history as X-Preface-Prefix does.
func (c *client) place(i int) string {
	if c.systemIsMessage() {
		i++
	}
	return fmt.Sprintf("messages[%d]", i)
}

func (c *client) body() object {
	body := object{"model": c.model, "stream": c.stream}
	var items, tools []any
	switch {
	case c.system == "":
	case c.developer:
		items = append(items, object{"role": "developer", "content": c.content(c.system, false)})
	case c.systemIsMessage():
		items = append(items, object{"role": "system", "content": c.content(c.system, false)})
	case c.api == inject.Responses:
		body["instructions"] = c.system
	case c.api == inject.Gemini:
		body["systemInstruction"] = object{"parts": []any{object{"text": c.system}}}
	case c.held == 0:
		body["system"] = c.content(c.system, false)
	}
	for i, m := range c.history[c.held:] {
		items = append(items, c.items(m, c.marks && c.held+i == len(c.history)-1)...)
	}
	for _, name := range c.tools {
		tools = append(tools, map[*inject.API]object{
			inject.Chat:      {"type": "function", "function": object{"name": name}},
			inject.Ollama:    {"type": "function", "function": object{"name": name}},
			inject.Responses: {"type": "function", "name": name},
			inject.Anthropic: {"name": name, "input_schema": object{"type": "object"}},
			inject.Gemini:    {"functionDeclarations": []any{object{"name": name}}},
		}[c.api])
	}
	if tools != nil {
		body["tools"] = tools
	}
	body[listKey(c.api)] = items
	if c.api == inject.Gemini {
		delete(body, "model")
		delete(body, "stream")
	}
	maps.Copy(body, c.fields)
	return body
}

func listKey(api *inject.API) string {
	return cmp.Or(map[*inject.API]string{inject.Responses: "input", inject.Gemini: "contents"}[api], "messages")
}

func marked(block object, mark bool) object {
	if mark {
		block["cache_control"] = object{"type": "ephemeral", "ttl": "1h"}
	}
	return block
}

func (c *client) content(text string, mark bool) any {
	switch {
	case c.api == inject.Ollama || !c.parts && !mark:
		return text
	case c.api == inject.Responses:
		return []any{marked(object{"type": "input_text", "text": text}, mark)}
	}
	return []any{marked(object{"type": "text", "text": text}, mark)}
}

// items spells a message in the client's API.
func (c *client) items(m message, mark bool) []any {
	switch {
	case m.role == "assistant":
		return c.replyItems(m)
	case c.api == inject.Gemini && m.role == "tool":
		return []any{object{"role": "user", "parts": []any{object{"functionResponse": object{"name": "look", "response": object{"output": m.text}}}}}}
	case c.api == inject.Gemini:
		return []any{object{"role": "user", "parts": []any{object{"text": m.text}}}}
	case m.role == "user":
		return []any{object{"role": "user", "content": c.content(m.text, mark)}}
	case c.api == inject.Responses:
		return []any{object{"type": "function_call_output", "call_id": m.call, "output": m.text}}
	case c.api == inject.Anthropic:
		return []any{object{"role": "user", "content": []any{marked(object{"type": "tool_result", "tool_use_id": m.call, "content": m.text}, mark)}}}
	}
	return []any{object{"role": "tool", "tool_call_id": m.call, "content": c.content(m.text, mark)}}
}

func (c *client) replyItems(m message) []any {
	items := output(c.api, m)
	if c.references {
		for i, item := range items {
			items[i] = object{"type": "item_reference", "id": item.(object)["id"]}
		}
	} else if c.api == inject.Anthropic && !c.parts && m.call+m.signature == "" {
		items[0].(object)["content"] = m.text
	}
	return items
}
