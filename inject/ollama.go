package inject

import (
	"github.com/preface/preface/inject/reply"
	"github.com/preface/preface/inject/scan"
)

// Ollama is Ollama's own /api/chat. Its messages are Chat's, with string content only.
var Ollama = &API{
	Name: "ollama", Reply: reply.Ollama,
	shape:     scan.Compile(chatKeys(), scan.AnyCase),
	read:      readOllama,
	textPart:  Chat.textPart,
	noParts:   true,
	errorBody: func(_ *Error, message string) string { return `{"error":` + message + `}` },
}

func readOllama(r *Request) error {
	r.Stream = string(r.root.Get("stream").Raw()) != "false"
	// With no messages, Ollama only loads or unloads the model. A system message would make it answer.
	if list := r.root.Get("messages"); !list.IsSet() || list.Kind() == scan.Array && list.Empty() {
		r.noPrompt = true
		return nil
	}
	r.readOpenAITools(r.root.Get("tools"), scan.Value{})
	return r.readChatMessages(false)
}
