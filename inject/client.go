package inject

import (
	"bytes"
	"strings"

	"github.com/preface/preface/inject/scan"
)

// A systemText is one string or part of the client's leading system text.
type systemText struct {
	text   scan.Value // absent for a part that is not text
	part   scan.Value // absent for a string
	marker scan.Value
	// speaker is the name of a message that is merged into another, as in an example dialogue.
	speaker []byte
	// first is set if it must stay first, and alone.
	first bool
	// side holds it, if it stays where it is instead of joining the system prompt.
	side scan.Value
	// siblings counts the parts in side, this one included.
	siblings int
	// late is set if the provider reads it after the conversation.
	late bool

	// What is left of it after the moves, in clientText.
	kept, keptJSON, cuts span
}

type span struct{ start, end int }

func (s span) empty() bool { return s.start == s.end }

// clientText is the client's system text after the moves, joined by blank lines.
// The texts that join the system prompt come first.
type clientText struct {
	text, json []byte
	cuts       []cut
	// inPrefix is how much of text the provider reads before the conversation.
	inPrefix int
}

// addSystem adds the content of a leading system message or member, holder.
// The first is where the system prompt goes, and later ones are merged into it.
func (r *Request) addSystem(holder, content scan.Value) error {
	s := &r.system
	switch {
	case !holder.Exists():
		return nil
	case content.Kind() == scan.Other || content.Kind() == scan.Object && !textOf(content).Exists():
		return badRequest("invalid_request", "system content must be a string or an array of parts")
	case s.found:
		r.remove(holder)
	case content.Exists():
		s.target = content
	default:
		s.insertMember(holder, "content")
	}
	var speaker []byte
	if s.found {
		speaker = holder.Get("name").Text()
	}
	s.found = true
	s.parts = s.parts || content.Kind() >= scan.Array
	for part := range content.Items() {
		t := r.newSystemText(part)
		t.first = (len(s.texts) == 0 || s.texts[len(s.texts)-1].first) && staysFirst(t.text.Text()) &&
			(t.part.Exists() || r.API.attribution && isAttribution(t.text.Text()) && !bytes.Contains(t.text.Text(), []byte("\n")))
		t.speaker, speaker, s.parts = speaker, nil, s.parts || t.first
		s.texts = append(s.texts, t)
	}
	return nil
}

// addSideSystem adds leading system text that stays in holder.
func (r *Request) addSideSystem(holder, content scan.Value, late bool) {
	siblings := 0
	for range content.Items() {
		siblings++
	}
	for part := range content.Items() {
		if t := r.newSystemText(part); t.text.Exists() {
			t.side, t.siblings, t.late = holder, siblings, late
			r.system.texts = append(r.system.texts, t)
		}
	}
}

func (r *Request) newSystemText(part scan.Value) systemText {
	t := systemText{text: textOf(part), marker: r.cacheMarker(part)}
	if part.Kind() != scan.String {
		t.part = part
	}
	return t
}

// readClient takes the moved text out of the client's system text, into
// r.moved, and returns what is left for the template.
func (r *Request) readClient(p *Prompt, m marker) value {
	c := &r.client
	var text, json, gone int
	var emptying scan.Value
	for i := range r.system.texts {
		t := &r.system.texts[i]
		if t.first || !t.text.Exists() {
			continue
		}
		r.cutText(t, p, m)
		if !t.late {
			c.inPrefix = len(c.text)
		}
		switch {
		case !t.side.Exists():
			text, json = len(c.text), len(c.json)
		case p.spec.ReplaceClient:
			r.remove(t.side)
		case t.kept.empty() && !t.cuts.empty():
			// A holder goes with its last part.
			if t.side != emptying {
				emptying, gone = t.side, 0
			}
			if gone++; gone == t.siblings {
				r.remove(t.side)
			} else {
				r.remove(t.part)
			}
		case !t.cuts.empty():
			r.replace(t.text, `"`, string(c.json[t.keptJSON.start:t.keptJSON.end]), `"`)
		}
	}
	return value{text: c.text[:text], json: c.json[:json]}
}

func (r *Request) cutText(t *systemText, p *Prompt, m marker) {
	c, text := &r.client, t.text.Text()
	t.cuts.start = len(c.cuts)
	c.cuts = p.appendCuts(c.cuts, text)
	if p.spec.BuiltIn && !t.part.Exists() && !t.side.Exists() {
		c.cuts = appendFinalNewlines(c.cuts, t.cuts.start, text)
	}
	t.cuts.end = len(c.cuts)

	textBefore, jsonBefore := len(c.text), len(c.json)
	if textBefore > 0 {
		c.text, c.json = append(c.text, "\n\n"...), append(c.json, `\n\n`...)
	}
	if len(t.speaker) > 0 {
		c.text, c.json = append(append(c.text, t.speaker...), ": "...), append(scan.AppendEscaped(c.json, t.speaker), ": "...)
	}
	t.kept.start, t.keptJSON.start = len(c.text), len(c.json)
	spelling, at := t.text.Cursor(), 0
	for _, cut := range c.cuts[t.cuts.start:] {
		c.text, c.json = append(c.text, text[at:cut.from]...), append(c.json, spelling.To(cut.from)...)
		spelling.To(cut.to)
		at = cut.to
		r.moved = p.words.appendPiece(r.moved, cut.source, strings.ToValidUTF8(string(text[cut.start:cut.end]), "\ufffd"), m)
	}
	c.text, c.json = append(c.text, text[at:]...), append(c.json, spelling.To(len(text))...)
	t.kept.end, t.keptJSON.end = len(c.text), len(c.json)

	if p.spec.ReplaceClient || isBlank(c.text[t.kept.start:]) {
		c.text, c.json = c.text[:textBefore], c.json[:jsonBefore]
		t.kept, t.keptJSON = span{}, span{}
	}
}

// SystemLine returns line n, counted from 1, of the client's own system text.
func (r *Request) SystemLine(n int) string {
	for line := range strings.Lines(r.SystemText()) {
		if n--; n == 0 {
			return strings.TrimRight(line, "\r\n")
		}
	}
	return ""
}

// lineOf returns the line of SystemText that holds the byte at an offset in r.client.text.
func (r *Request) lineOf(offset int) int {
	line, last := 1, 1
	for _, t := range r.system.texts {
		text := t.text.Text()
		if !t.kept.empty() && offset <= t.kept.end {
			at := max(offset-t.kept.start, 0)
			for _, cut := range r.client.cuts[t.cuts.start:t.cuts.end] {
				if cut.from <= at {
					at += cut.to - cut.from
				}
			}
			return line + bytes.Count(text[:at], []byte("\n"))
		}
		last = line + bytes.Count(text, []byte("\n"))
		line = last + 2
	}
	return last
}
