package reply

import "bytes"

// A frame is what a framer made of the bytes at the head of its input.
type frame struct {
	size int // bytes consumed
	kind frameKind
	data []byte // an event's payload, if one ended here; valid until the next frame
}

type frameKind int

const (
	inside   frameKind = iota // an event is under way
	boundary                  // no event is under way
	lineFeed                  // the second byte of a CRLF, which goes with the frame before
)

// A spool collects the pieces of something that did not arrive at once. Past
// maxEvent it discards them all.
type spool struct {
	bytes    []byte
	overflow bool
}

func (s *spool) add(p []byte) {
	if s.overflow || len(s.bytes)+len(p) > maxEvent {
		*s = spool{overflow: true}
		return
	}
	s.bytes = append(s.bytes, p...)
}

// finish empties the spool and returns its contents followed by last.
func (s *spool) finish(last []byte) (whole []byte, ok bool) {
	if len(s.bytes) == 0 && !s.overflow {
		return last, len(last) <= maxEvent
	}
	s.add(last)
	whole, ok = s.bytes, !s.overflow
	*s = spool{bytes: s.bytes[:0]}
	return whole, ok
}

// An sseFramer splits server-sent events, a line at a time.
type sseFramer struct {
	line    spool
	data    spool
	last    []byte // the event's latest data line, not yet copied to data
	open    bool   // the event has a field
	hasData bool
	afterCR bool
}

// lineWindow bounds the search for a line's end. Looking for LF through all of
// the input, for each line that ends in CR, would take quadratic time.
const lineWindow = 1024

func (s *sseFramer) next(p []byte) frame {
	afterCR := s.afterCR
	s.afterCR = false
	if afterCR && p[0] == '\n' {
		return frame{size: 1, kind: lineFeed}
	}
	p = p[:min(len(p), lineWindow)]
	end := bytes.IndexByte(p, '\n')
	if end < 0 {
		end = len(p)
	}
	if cr := bytes.IndexByte(p[:end], '\r'); cr >= 0 {
		end, s.afterCR = cr, true
	}
	if end == len(p) {
		s.detach()
		s.line.add(p)
		return frame{size: end}
	}
	f := s.endLine(p[:end])
	f.size = end + 1
	return f
}

func (s *sseFramer) endLine(tail []byte) frame {
	line, ok := s.line.finish(tail)
	line = bytes.TrimPrefix(line, []byte("\uFEFF"))
	switch {
	case !ok:
		s.data, s.open = spool{overflow: true}, true
	case len(line) == 0:
		return s.endEvent()
	case bytes.HasPrefix(line, []byte("data:")):
		if s.hasData {
			s.detach()
			s.data.add([]byte("\n"))
		}
		s.last = bytes.TrimPrefix(line[len("data:"):], []byte(" "))
		s.open, s.hasData = true, true
	case line[0] != ':':
		s.open = true
	case !s.open:
		return frame{kind: boundary} // a comment between events
	}
	return frame{}
}

func (s *sseFramer) endEvent() frame {
	data, ok := s.data.finish(s.last)
	s.last, s.open, s.hasData = nil, false, false
	if !ok {
		data = nil
	}
	return frame{kind: boundary, data: data}
}

// detach copies what the framer borrowed, before its owner reuses it.
func (s *sseFramer) detach() {
	s.data.add(s.last)
	s.last = nil
}

// end closes the event that the input stopped in.
func (s *sseFramer) end() frame {
	f := s.endLine(nil)
	if f.kind != boundary {
		f = s.endEvent()
	}
	return f
}

// A jsonFramer finds outermost JSON objects and skips whatever lies between
// them, which covers a plain body, one object to a line, and an array.
type jsonFramer struct {
	object   spool
	depth    int
	inString bool
	escaped  bool
}

func (j *jsonFramer) next(p []byte) frame {
	if j.depth == 0 && p[0] != '{' {
		before, _, _ := bytes.Cut(p, []byte("{"))
		return frame{size: len(before), kind: boundary}
	}
	for i, c := range p {
		switch {
		case j.escaped:
			j.escaped = false
		case c == '"':
			j.inString = !j.inString
		case j.inString:
			j.escaped = c == '\\'
		case c == '{':
			j.depth++
		case c == '}':
			if j.depth--; j.depth > 0 {
				continue
			}
			data, ok := j.object.finish(p[:i+1])
			if !ok {
				data = nil
			}
			return frame{size: i + 1, kind: boundary, data: data}
		}
	}
	j.object.add(p)
	return frame{size: len(p)}
}
