package inject

import (
	"bytes"
	"slices"

	"github.com/preface/preface/inject/scan"
)

// systemSlot is where the system prompt goes, and what the client had there.
type systemSlot struct {
	texts []systemText
	found bool
	// target is the content to replace. Without one, new content goes in at an
	// offset, between open and close, and then may finish what open began.
	target      scan.Value
	at          int
	open, close string
	then        insertion
	// parts is set if the content must be an array of parts, and noParts if it
	// must be a string, whatever shape the conversation began with.
	parts, noParts bool
	// inUser is set if the request may have no system prompt, so the prompt heads the first user message.
	inUser bool
	// stored is set if the provider carries this slot into continuations.
	stored bool
	// late is set if the provider reads this slot after the conversation.
	late bool
}

func (s *systemSlot) insertAt(at int, open, close string) {
	s.at, s.open, s.close, s.then = at, open, close, insertion{}
}

func (s *systemSlot) insertMember(object scan.Value, key string) {
	s.insertAt(object.Start()+1, `"`+key+`":`, commaUnlessEmpty(object))
}

// clientParts counts the parts or strings that would be kept apart in an array.
func (s *systemSlot) clientParts() (n int) {
	for _, t := range s.texts {
		if !t.side.Exists() {
			n++
		}
	}
	return n
}

// sharedSegments counts the leading segments that every conversation on the route has.
func sharedSegments(segments []segment) int {
	if n := slices.IndexFunc(segments, func(s segment) bool { return s.own }); n >= 0 {
		return n
	}
	return len(segments)
}

// writeSystem puts r.segments in the slot. With breakpoint set, it marks the end of the shared ones for caching.
func (r *Request) writeSystem(p *Prompt, pin *Pin, breakpoint bool) {
	s := &r.system
	if !s.target.Exists() {
		r.write(s.open)
	}
	if s.parts || r.opensWithAttribution() || (pin.Parts || pin.Split) && !s.noParts && !r.API.noParts {
		r.writeSystemParts(p, pin, breakpoint)
	} else {
		r.write(`"`)
		for _, segment := range r.segments {
			r.added = append(r.added, segment.json...)
		}
		r.write(`"`)
	}
	if s.target.Exists() {
		r.commit(s.target.Start(), s.target.End())
		return
	}
	r.insert(s.at, s.close)
	if s.then.text != "" {
		r.insert(s.then.at, s.then.text)
	}
}

// opensWithAttribution reports whether a template has put the client's text
// first, and the provider would discard whatever shares a block with it.
func (r *Request) opensWithAttribution() bool {
	return r.API.attribution && len(r.segments) > 0 && r.segments[0].client && isAttribution(r.segments[0].text)
}

func (r *Request) writeSystemParts(p *Prompt, pin *Pin, breakpoint bool) {
	w := partWriter{r: r}
	texts := r.system.texts[:r.system.clientParts()]
	r.write(`[`)
	for ; len(texts) > 0 && texts[0].first; texts = texts[1:] {
		w.clientPart(&texts[0])
	}
	w.markable = false // nothing may be merged into those

	// A lone part that was once a string is treated as one, so that the provider sees no change.
	apart := pin.Parts || r.opensWithAttribution() || r.system.parts && len(texts) > 1
	shared := sharedSegments(r.segments)
	for i, segment := range r.segments {
		if segment.client && apart {
			for i := range texts {
				w.clientPart(&texts[i])
			}
			texts, apart = nil, false
		} else {
			w.text(segment.value)
		}
		if i == shared-1 && pin.Split {
			w.flush()
			if breakpoint {
				w.mark([]byte(cacheControl))
			}
		}
	}
	w.flush()
	// What is left of parts whose text is elsewhere or gone: their cache markers, and those that are not text.
	for i := range texts {
		if t := &texts[i]; t.text.Exists() || p.spec.ReplaceClient {
			w.markAs(t)
		} else {
			w.clientPart(t)
		}
	}
	r.added = append(bytes.TrimSuffix(r.added, []byte(",")), ']')
}

// partWriter writes an array's parts, each followed by a comma.
type partWriter struct {
	r *Request
	// open is set inside a part of preface's own, which starts at start and is blank so far if blank is set.
	open, blank bool
	start       int
	// markable is set if the last part can take a cache marker and has none.
	markable bool
}

func (w *partWriter) text(v *value) {
	if !w.open {
		w.open, w.blank, w.start = true, true, len(w.r.added)
		w.r.write(w.r.API.textPart, `"`)
	}
	w.r.added = append(w.r.added, v.json...)
	w.blank = w.blank && isBlank(v.text)
}

// flush ends preface's own part. Anthropic refuses a blank one.
func (w *partWriter) flush() {
	switch {
	case !w.open:
	case w.blank:
		w.r.added = w.r.added[:w.start]
	default:
		w.r.write(`"},`)
		w.markable = true
	}
	w.open = false
}

func (w *partWriter) clientPart(t *systemText) {
	w.flush()
	r := w.r
	if t.text.Exists() && !t.first && t.kept.empty() {
		w.markAs(t)
		return
	}
	before, after := []byte(r.API.textPart), []byte("}")
	switch {
	case !t.text.Exists():
		before, after = t.part.Raw(), nil
	case t.part.Exists():
		before, after = r.body[t.part.Start():t.text.Start()], r.body[t.text.End():t.part.End()]
	}
	r.added = append(r.added, before...)
	if t.cuts.empty() {
		r.added = append(r.added, t.text.Raw()...)
	} else {
		r.added = append(append(append(r.added, '"'), r.client.json[t.keptJSON.start:t.keptJSON.end]...), '"')
	}
	r.added = append(append(r.added, after...), ',')
	w.markable = t.text.Exists() && !t.part.Get("cache_control").Exists() && !t.marker.IsSet()
}

// markAs hands the cache marker of a part that is gone to the one before.
func (w *partWriter) markAs(t *systemText) {
	if t.marker.IsSet() {
		w.mark(t.marker.Member())
	}
}

// mark adds a member to the last part.
func (w *partWriter) mark(member []byte) {
	if w.markable {
		added := w.r.added[:len(w.r.added)-len("},")]
		w.r.added, w.markable = append(append(append(added, ','), member...), "},"...), false
	}
}
