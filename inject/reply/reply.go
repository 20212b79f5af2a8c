// Package reply reads what a provider answered, streamed or not: the visible
// text, the tool calls and the token counts. It never fails. What it cannot
// read it passes over, because the reply belongs to the client either way.
package reply

import "sync"

// A Format is the shape of one API's replies.
type Format int

// The formats, one for each API.
const (
	Chat Format = iota
	Responses
	Anthropic
	Gemini
	Ollama
)

// A Count is a number of tokens. N is never negative, and means nothing
// unless the provider reported it.
type Count struct {
	N        int64
	Reported bool
}

// Usage is a reply's token counts. Input includes Cached and CacheWrite, and
// Output includes reasoning.
type Usage struct {
	Input, Cached, CacheWrite, Output Count
}

// A Call is a tool call that the client must run. ID is empty where the API
// has none, and Name is empty for the tools built into the Responses API.
type Call struct {
	ID, Name string
}

// A Choice is one of a reply's alternative answers.
type Choice struct {
	// Text is every block of visible text, with nothing between them.
	Text  []byte
	Calls []Call
	// Items are the ids of a Responses reply's output items, in order, by
	// which a client may refer to them.
	Items []string
}

// A Reply is what has been read of a provider's answer. It shares no memory
// with the bytes it was read from.
type Reply struct {
	// ID is the provider's id for the response or message.
	ID string
	// Choices are in the order of their choice or candidate index.
	Choices []Choice
	Usage   Usage
	// Dropped has one reason for each report of dropped reasoning. Reasons
	// come from a fixed set, in which "other" stands for any unknown one.
	Dropped []string
	// Finished says that every choice is whole. Usage may still follow.
	Finished bool
}

// What is kept of one reply. Anything beyond is relayed but not read.
const (
	maxEvent   = 64 << 20 // bytes of one event or unstreamed body
	maxText    = 16 << 20 // bytes of text, over all choices
	maxChoices = 128
	maxCalls   = 4096 // over all choices
	maxName    = 4096 // bytes of an id or a tool's name
	maxDropped = 4096
	maxItems   = 4096
)

var builders = sync.Pool{New: func() any { return new(builder) }}

// Read reads a whole, unstreamed body.
func Read(f Format, body []byte) *Reply {
	b := builders.Get().(*builder)
	b.read(f, body)
	reply := b.reply
	*b = builder{}
	builders.Put(b)
	return &reply
}
