package inject

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/preface/preface/inject/scan"
)

// An edit replaces body[from:to] with added[start:end].
type edit struct {
	from, to   int
	start, end int
	// element is set if the edit removes an element or member, whose comma must go too.
	element bool
}

// An insertion is fixed text to put at an offset.
type insertion struct {
	at   int
	text string
}

// write appends to the text of the edit being built.
func (r *Request) write(texts ...string) {
	for _, s := range texts {
		r.added = append(r.added, s...)
	}
}

// commit makes an edit of what was written since the last one.
func (r *Request) commit(from, to int) {
	start := 0
	if n := len(r.edits); n > 0 {
		start = r.edits[n-1].end
	}
	r.edits = append(r.edits, edit{from: from, to: to, start: start, end: len(r.added)})
}

// insert adds text at an offset, after any text inserted there before.
func (r *Request) insert(at int, texts ...string) {
	r.write(texts...)
	r.commit(at, at)
}

func (r *Request) replace(v scan.Value, texts ...string) {
	r.write(texts...)
	r.commit(v.Start(), v.End())
}

// remove takes an element or member, if it exists, out of its container, along with any edits inside it.
func (r *Request) remove(v scan.Value) {
	if v.Exists() {
		r.commit(v.From(), v.End())
		r.edits[len(r.edits)-1].element = true
	}
}

// setMember gives object a member, or replaces old, the one that it has.
func (r *Request) setMember(object, old scan.Value, key, json string) {
	if old.Exists() {
		r.replace(old, json)
		return
	}
	r.insert(object.Start()+1, `"`, key, `":`, json, commaUnlessEmpty(object))
}

func commaUnlessEmpty(container scan.Value) string {
	if container.Empty() {
		return ""
	}
	return ","
}

const jsonSpace = " \t\r\n"

// splice applies the edits to the body in one copy.
func (r *Request) splice() []byte {
	// At one offset, insertions come first and then the widest replacement, which swallows the rest.
	slices.SortStableFunc(r.edits, func(a, b edit) int {
		if a.from != b.from {
			return a.from - b.from
		}
		return cmp.Compare(uint(b.to-b.from-1), uint(a.to-a.from-1))
	})
	var out []byte
	if size := len(r.body) + len(r.added); r.Alloc != nil {
		out = r.Alloc(size)
	} else {
		out = make([]byte, 0, size)
	}
	at := len(r.body) - len(bytes.TrimPrefix(r.body, []byte("\ufeff")))
	// comma is set once an element has gone and the comma after it is still to be dropped.
	comma := false
	copyTo := func(end int) {
		kept := r.body[at:end]
		if comma && !isBlank(kept) {
			rest := bytes.TrimLeft(kept, jsonSpace)
			if comma = false; rest[0] == ',' {
				kept = rest[1:]
			} else {
				out = bytes.TrimSuffix(bytes.TrimRight(out, jsonSpace), []byte(","))
			}
		}
		out = append(out, kept...)
	}
	for _, e := range r.edits {
		if e.from < at {
			continue
		}
		copyTo(e.from)
		out, at = append(out, r.added[e.start:e.end]...), e.to
		comma = comma || e.element
	}
	copyTo(len(r.body))
	return out
}
