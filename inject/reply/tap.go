package reply

import (
	"bytes"
	"strings"
	"sync"

	"github.com/preface/preface/inject/scan"
)

// maxHeld is the most of one event that is held back in case it turns out to
// be the usage chunk, which is far smaller.
const maxHeld = 64 << 10

// maxPooled is the most memory that an idle scanner keeps.
const maxPooled = 1 << 20

// A Tap reads a reply as it passes. It is not safe for concurrent use.
type Tap struct {
	builder
	format Format
	isSSE  bool
	sse    sseFramer
	json   jsonFramer

	hide    bool
	out     []byte // out[:ready] may be relayed; the rest is an unfinished event
	ready   int
	exposed bool // part of the current event is out, so the rest must follow
	hidden  bool // the last event was withheld
}

// NewTap returns a Tap for a body of the given Content-Type: server-sent
// events, or else JSON objects, be they one, one to a line or in an array.
//
// With hideUsage, a Chat event stream loses the chunk that holds only usage,
// for a client that did not ask for it.
func NewTap(f Format, contentType string, hideUsage bool) *Tap {
	mediaType, _, _ := strings.Cut(contentType, ";")
	isSSE := strings.EqualFold(strings.TrimSpace(mediaType), "text/event-stream")
	return &Tap{format: f, isSSE: isSSE, hide: hideUsage && isSSE && f == Chat}
}

// Feed reads the next bytes, which may end anywhere, and returns what to relay.
// That is p itself, unless usage is being hidden: then an event is returned
// with its last byte. The result is valid until the next call.
func (t *Tap) Feed(p []byte) []byte {
	t.dropRelayed()
	for rest := p; len(rest) > 0; {
		var f frame
		if t.isSSE {
			f = t.sse.next(rest)
		} else {
			f = t.json.next(rest)
		}
		t.take(f, rest[:f.size])
		rest = rest[f.size:]
	}
	t.sse.detach()
	if !t.hide {
		return p
	}
	return t.out[:t.ready]
}

// End reads a last event that lacks its terminator, and returns anything that
// was held back.
func (t *Tap) End() []byte {
	t.dropRelayed()
	if t.isSSE {
		t.take(t.sse.end(), nil)
	}
	return t.out[:t.ready]
}

// Reply returns what has been read so far. Later calls to Feed update it.
func (t *Tap) Reply() *Reply { return &t.reply }

func (t *Tap) dropRelayed() {
	if t.ready > 0 {
		t.out = t.out[:copy(t.out, t.out[t.ready:])]
		t.ready = 0
	}
}

// take reads a frame and decides what becomes of its raw bytes.
func (t *Tap) take(f frame, raw []byte) {
	usageOnly := len(f.data) > 0 && t.read(t.format, f.data)
	if !t.hide || f.kind == lineFeed && t.hidden {
		return
	}
	held := len(t.out) > t.ready
	t.out = append(t.out, raw...)
	t.hidden = usageOnly && !t.exposed
	switch {
	case t.hidden:
		t.out = t.out[:t.ready]
	case f.kind == boundary:
		t.ready, t.exposed = len(t.out), false
	case t.exposed || len(t.out)-t.ready > maxHeld:
		t.ready, t.exposed = len(t.out), true
	case f.kind == lineFeed && !held:
		t.ready = len(t.out)
	}
}

var formats = [...]struct {
	shape *scan.Shape
	read  func(*builder, scan.Value)
}{
	Chat:      {scan.Compile(chatKeys, scan.Lenient), (*builder).chat},
	Responses: {scan.Compile(responsesKeys(), scan.Lenient), (*builder).responses},
	Anthropic: {scan.Compile(anthropicKeys(), scan.Lenient), (*builder).anthropic},
	Gemini:    {scan.Compile(geminiKeys, scan.Lenient), (*builder).gemini},
	Ollama:    {scan.Compile(ollamaKeys, scan.Lenient), (*builder).ollama},
}

var docs = sync.Pool{New: func() any { return new(scan.Doc) }}

// read reads one event, or an array of them, and reports whether it is Chat's usage-only chunk.
func (b *builder) read(f Format, data []byte) (usageOnly bool) {
	b.usageOnly = false
	if f == Chat && bytes.HasPrefix(data, []byte("[DONE]")) {
		b.chatDone()
		return false
	}
	doc := docs.Get().(*scan.Doc)
	events, _ := doc.Parse(data, formats[f].shape, scan.MaxDepth) // absent if it is not JSON
	for event := range events.Items() {
		formats[f].read(b, event)
	}
	if doc.Reset() <= maxPooled {
		docs.Put(doc)
	}
	return b.usageOnly
}
