package inject

import (
	"github.com/preface/preface/inject/scan"
)

// additions is what preface does to one message.
type additions struct {
	// head goes before the content, and note after it.
	head     string
	headPart bool
	note     *Note
	// breakpoint marks the end of the message for caching.
	breakpoint bool

	markers, markerBytes int
	noteBytes            int
	noteSum              uint64
	// cause explains a note that differs from the last request's, and changed says that it does.
	cause   Cause
	changed bool
	// farBack is set if its note expired too long ago for the provider to find the cache entry before it.
	farBack bool
}

func (m *message) hasParts() bool { return m.content.Kind() >= scan.Array }

// attach writes a message's head, note and breakpoint. Head and note each keep
// the shape that they first had, whichever the client uses now.
func (r *Request) attach(m *message) {
	var note string
	notePart := false
	if m.note != nil && len(m.note.Pieces) > 0 {
		note, notePart = m.note.text(&r.voice), m.note.Part
		m.measureNote(note)
	}
	if m.head == "" && note == "" && !m.breakpoint {
		return
	}
	head, note, content := escape(m.head), escape(note), m.content
	if !content.IsSet() || content.Kind() == scan.String && content.Is("") {
		if head != "" && note != "" {
			head += `\n\n`
		}
		r.setMember(m.value, content, "content", `"`+head+note+`"`)
		return
	}

	var firstText, lastText scan.Value
	parts := 0
	for part := range content.Items() {
		if lastText = textOf(part); parts == 0 {
			firstText = lastText
		}
		parts++
	}
	// A bare input is its own message, and has no place for parts either.
	takesParts := !r.API.noParts && content != m.value
	var before, after string // new parts
	if head != "" && (m.headPart && takesParts || !firstText.Exists()) {
		before = r.API.textPart + `"` + head + `\n\n"},`
	} else if head != "" {
		r.insert(firstText.Start()+1, head, `\n\n`)
	}
	mark := ""
	if m.breakpoint {
		mark = "," + cacheControl
	}
	if note != "" && (notePart && takesParts || !lastText.Exists()) {
		after, mark = ","+r.API.textPart+`"`+note+`"`+mark+`}`, ""
	} else if note != "" {
		r.insert(lastText.End()-1, `\n\n`, note)
	}
	if mark != "" && content.Kind() != scan.String {
		r.insert(m.markable.End()-1, mark)
		mark = ""
	}
	if before != "" || after != "" || mark != "" {
		r.dropPartLabels(m.value)
		r.addParts(content, before, mark, after)
	}
}

// addParts makes content an array, if it is not one, with before and after around what it held.
// If it was a string, the part that it becomes gets members.
func (r *Request) addParts(content scan.Value, before, members, after string) {
	switch start, end := content.Start(), content.End(); {
	case content.Kind() == scan.String:
		r.insert(start, "[", before, r.API.textPart)
		r.insert(end, members, "}", after, "]")
	case content.Kind() != scan.Array:
		r.insert(start, "[", before)
		r.insert(end, after, "]")
	case !content.Empty():
		r.insert(start+1, before)
		r.insert(end-1, after)
	case before == "":
		r.insert(start+1, after[len(","):])
	default:
		r.insert(start+1, before[:len(before)-len(",")], after)
	}
}
