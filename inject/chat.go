package inject

import (
	"fmt"

	"github.com/preface/preface/inject/reply"
	"github.com/preface/preface/inject/scan"
)

// Chat is OpenAI's Chat Completions, and the many servers that copy it.
var Chat = &API{
	Name: "chat", Reply: reply.Chat,
	shape:     scan.Compile(chatKeys(), scan.Exact),
	read:      readChat,
	textPart:  `{"type":"text","text":`,
	errorBody: openAIError,
}

func chatKeys() scan.Keys {
	named := func() scan.Keys {
		return scan.Keys{"type": nil, "name": nil, "function": {"name": nil, "=parameters": nil}, "custom": {"name": nil}}
	}
	call, choice := named(), named()
	call["id"], call["extra_content"] = nil, nil
	choice["allowed_tools"] = scan.Keys{"mode": nil, "tools": named()}
	return topKeys(withMarkers(scan.Keys{
		"messages": withMarkers(scan.Keys{
			"role": nil, "name": nil, "tool_name": nil, "tool_call_id": nil, "images": nil,
			"content":           withMarkers(scan.Keys{"type": nil, "text": nil, "image_url": {}, "file": {}, "input_audio": {}}),
			"tool_calls":        call,
			"function_call":     {"name": nil},
			"reasoning_details": {"signature": nil, "data": nil},
			"thinking_blocks":   {},
		}),
		"tools": withMarkers(named()), "tool_choice": choice, "parallel_tool_calls": nil,
		"functions": named(), "function_call": named(),
		"stream_options":       {"include_usage": nil},
		"prompt_cache_options": {"mode": nil},
	}))
}

func readChat(r *Request) error {
	r.streamOptions = true
	r.readOpenAICaching()
	r.readOpenAITools(r.root.Get("tools"), r.root.Get("tool_choice"))
	if functions := r.root.Get("functions"); functions.IsSet() {
		r.readOpenAITools(functions, r.root.Get("function_call"))
	}
	return r.readChatMessages(true)
}

// readChatMessages reads "messages". With callIDs unset, the server issues no ids that a client must send back.
func (r *Request) readChatMessages(callIDs bool) error {
	list := r.root.Get("messages")
	if err := objects(list, "messages"); err != nil {
		return err
	}
	r.system.insertAt(list.Start()+1, `{"role":"system","content":`, `},`)
	index := -1
	for item := range list.Children() {
		index++
		content := item.Get("content")
		role := speaker(item)
		if role == aside && len(r.messages) == 0 {
			if err := r.addSystem(item, content); err != nil {
				return err
			}
			continue
		}
		m := r.addMessage(item, content, index, role)
		m.media += len(item.Get("images").Raw())
		switch role {
		case assistant:
			r.readChatReply(item, m, callIDs)
		case toolReply:
			r.addResults(content, r.startResult(item.Get("tool_call_id"), first(item.Get("tool_name"), item.Get("name"))))
		}
	}
	return nil
}

func (r *Request) readChatReply(item scan.Value, m *message, callIDs bool) {
	for detail := range item.Get("reasoning_details").Items() {
		m.bound = m.bound || detail.Get("signature").IsSet() || detail.Get("data").IsSet()
	}
	for range item.Get("thinking_blocks").Items() {
		m.bound = true
	}
	for c := range item.Get("tool_calls").Items() {
		made := call{name: openAIToolName(c)}
		if callIDs {
			made.id = c.Get("id").Text()
		}
		r.addCall(c.Get("id"), made)
		m.bound = m.bound || c.Get("extra_content").IsSet()
	}
	if legacy := item.Get("function_call"); legacy.IsSet() {
		r.addCall(scan.Value{}, call{name: legacy.Get("name").Text()})
	}
}

func openAIError(e *Error, message string) string {
	return fmt.Sprintf(`{"error":{"message":%s,"type":%q,"param":null,"code":%q}}`, message, errorType(e.Status, "server_error"), e.Code)
}
