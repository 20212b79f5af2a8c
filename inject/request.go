package inject

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/preface/preface/inject/scan"
)

// Limits bound a request: its bytes after decoding, and its nesting.
type Limits struct{ Body, Depth int }

// Request is the outline of one body. It points into that body, and is not
// safe for concurrent use.
type Request struct {
	Endpoint
	// Controls are the request's own settings, from its "preface" object.
	Controls Values
	// Continues is the provider's id for the history that it holds, if the body has only new items.
	Continues string

	// Alloc, if set, gives the empty slice, with room for n bytes, that the new body is written to.
	Alloc func(n int) []byte
	// Turn, if set, is a zero one for the Result to use.
	Turn *Turn

	body []byte
	doc  scan.Doc
	root scan.Value

	system    systemSlot
	messages  []message
	results   []result
	calls     []call
	callIndex map[uint64]int // by the sum of a call's id; ids repeat, and the latest wins
	tools     []tool
	toolLists []toolList
	choice    toolChoice
	state     providerState
	// inResult is set once the tool result being read has given a text.
	inResult bool
	// streamOptions is set where a stream reports usage only on request.
	streamOptions bool
	// clientMarks is set if the client placed a cache marker anywhere.
	clientMarks bool
	// autoBreakpoint is set if the provider writes its cache entry at the very end of the request.
	autoBreakpoint bool
	// noPrompt is set for a request that no model reads.
	noPrompt bool

	// chain covers every message but a reply that the request ends in.
	chain       Chain
	replies     []Chain
	lastReply   openReply
	endsInReply bool
	notes       map[uint64]*Note // by anchor
	voice       voice
	// headTask is the size of a task that heads the first user message.
	headTask int
	buffers
}

// buffers are working memory that outlives a request, to be used by the next.
type buffers struct {
	edits    []edit
	added    []byte // the text of the edits
	digester digester
	scratch  []byte
	client   clientText
	moved    []Piece
	values   []value
	segments []segment
	units    []Unit
}

// providerState describes history that the provider keeps.
type providerState struct {
	// kept is set if a later request may continue this one by its reply's id.
	kept bool
	// named is set if Continues names a whole conversation, not one reply.
	named bool
	// fixed is set if a continuation may carry no system prompt or tools.
	fixed bool
}

type role uint8

const (
	user      role = iota // a user message that can take a note
	assistant             // any item of a model's reply
	toolReply             // holds a tool result
	aside                 // a later system message: no part of the conversation's identity
	otherItem
)

type message struct {
	value   scan.Value
	content scan.Value // a string, an array of parts or, for Gemini, one part
	index   int        // in the client's own array
	role    role
	sum     uint64 // of what the provider reads
	media   int    // bytes that are not text
	blocks  int
	calls   int  // len(Request.calls) after this message
	answers int  // 1 + the index of the earliest call that it holds a result of, or 0
	bound   bool // holds signed or encrypted reasoning
	marked  bool // holds a cache marker of the client's
	// markable is the last part that could take a cache marker.
	markable scan.Value

	// reference is the id of an item that the provider holds.
	reference scan.Value

	chain         Chain
	repliesBefore int
	additions
}

// A result is one text, or one JSON value, that a tool returned.
type result struct {
	value   scan.Value
	message int
	tool    call
	// wrap is set for a whole object that must stay one: its JSON goes under this key.
	wrap string
	// more is set on a result's second and later texts.
	more bool
	id   markerID
}

type call struct {
	id, name, namespace []byte
	// reachesOut is set if the tool was given a script that calls a web or MCP tool.
	reachesOut bool
	// hidden is set if the result goes to code or comes from the provider, and must stay as it is.
	hidden bool
}

var requests = sync.Pool{New: func() any { return &Request{callIndex: map[uint64]int{}, notes: map[uint64]*Note{}} }}

// Read outlines body, which must stay unchanged until Release. Its errors are *Error.
func Read(e Endpoint, body []byte, limits Limits) (*Request, error) {
	if len(body) > limits.Body {
		return nil, tooLarge(fmt.Sprintf("the body is over limits.body (%d bytes)", limits.Body))
	}
	r := requests.Get().(*Request)
	r.Endpoint, r.body = e, body
	if err := r.read(limits.Depth); err != nil {
		r.Release()
		return nil, err
	}
	return r, nil
}

func (r *Request) read(depth int) (err error) {
	switch r.root, err = r.doc.Parse(r.body, r.API.shape, depth); {
	case errors.Is(err, scan.ErrTooLarge):
		return tooLarge(fmt.Sprintf("the body holds over %d messages, parts, tools and their fields", scan.MaxValues))
	case err != nil:
		return badRequest("invalid_json", "cannot read the body: %v", err)
	case r.root.Kind() != scan.Object:
		return badRequest("invalid_json", "the body must be a JSON object")
	}
	if model := r.root.Get("model").Text(); len(model) > 0 && (r.Model == "" || r.API == Chat) {
		r.Model = string(model)
	}
	r.Stream = r.Stream || r.root.Get("stream").IsTrue()
	if err := r.readControls(r.root.Get("preface")); err != nil {
		return err
	}
	return r.API.read(r)
}

func tooLarge(message string) *Error {
	return &Error{http.StatusRequestEntityTooLarge, "request_too_large", message}
}

// maxPooled is the most memory that an idle Request keeps.
const maxPooled = 16 << 20

// Release frees the Request, and the Units of its Result.
func (r *Request) Release() {
	if r.doc.Reset()+cap(r.scratch)+cap(r.client.json)+cap(r.added)+cap(r.messages)*256 > maxPooled {
		return
	}
	clear(r.callIndex)
	clear(r.notes)
	*r = Request{
		doc: r.doc, callIndex: r.callIndex, notes: r.notes, lastReply: openReply{text: r.lastReply.text[:0]},
		system:   systemSlot{texts: reuse(r.system.texts)},
		messages: reuse(r.messages), results: reuse(r.results), calls: reuse(r.calls),
		tools: reuse(r.tools), toolLists: reuse(r.toolLists), replies: r.replies[:0],
		buffers: buffers{
			edits: r.edits[:0], added: r.added[:0], digester: r.digester, scratch: r.scratch[:0],
			client: clientText{text: r.client.text[:0], json: r.client.json[:0], cuts: r.client.cuts[:0]},
			moved:  reuse(r.moved), values: reuse(r.values), segments: reuse(r.segments), units: r.units[:0],
		},
	}
	requests.Put(r)
}

// reuse empties s without leaving pointers to a finished request in it.
func reuse[T any](s []T) []T {
	clear(s)
	return s[:0]
}

// SystemText returns the client's leading system text as it was sent.
func (r *Request) SystemText() string {
	var texts [][]byte
	for _, t := range r.system.texts {
		texts = append(texts, t.text.Text())
	}
	return string(bytes.Join(texts, []byte("\n\n")))
}
