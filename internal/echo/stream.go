package echo

import (
	"bytes"
	"fmt"
	"iter"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/preface/preface/internal/plainjson"
)

// A framing is what goes around a stream's events.
type framing struct {
	contentType          string
	open, between, close string
}

var (
	sse    = framing{"text/event-stream", "", "\n\n", "\n\n"}
	ndjson = framing{"application/x-ndjson", "", "\n", "\n"}
	array  = framing{"application/json", "[", ",\n", "]\n"}
)

// A stream collects the events of a streamed answer.
type stream struct {
	framing framing
	body    bytes.Buffer
	events  int
}

// event adds an event, whose name may be empty.
func (s *stream) event(name, data string) {
	if s.events++; s.events == 1 {
		s.body.WriteString(s.framing.open)
	} else {
		s.body.WriteString(s.framing.between)
	}
	if name != "" {
		s.body.WriteString("event: " + name + "\n")
	}
	if s.framing == sse {
		s.body.WriteString("data: ")
	}
	s.body.WriteString(data)
}

// typed adds an event whose data repeats its name, ahead of the other members.
func (s *stream) typed(name, members string, args ...any) {
	s.event(name, `{"type":"`+name+`"`+fmt.Sprintf(members, args...)+"}")
}

// send sends the stream without a length, as a model would.
func (s *stream) send(ctx *fasthttp.RequestCtx) {
	s.body.WriteString(s.framing.close)
	ctx.SetContentType(s.framing.contentType)
	ctx.SetBodyStream(&s.body, -1)
}

// maxDeltas keeps a long text of short lines from swelling into far more events.
const maxDeltas = 256

// deltas yields the answer's text as JSON strings, a line or more in each.
func (a *answer) deltas() iter.Seq[string] {
	return func(yield func(string) bool) {
		for text := a.text; text != ""; {
			end := min(len(a.text)/maxDeltas, len(text))
			line, _, _ := strings.Cut(text[end:], "\n")
			end = min(end+len(line)+1, len(text))
			if !yield(plainjson.Quote(text[:end])) {
				return
			}
			text = text[end:]
		}
	}
}
