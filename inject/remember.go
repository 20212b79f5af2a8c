package inject

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
)

// Keys name the lines of remembered text, in order, by hashes of their profile keys or episode ids.
type Keys string

const keySize = 8

// KeyOf returns the Keys of one line.
func KeyOf(name string) Keys {
	return Keys(binary.LittleEndian.AppendUint64(nil, xxh3.HashString(name)))
}

func (k Keys) at(i int) Keys { return k[min(i*keySize, len(k)):min((i+1)*keySize, len(k))] }

// MarshalText writes k in hex.
func (k Keys) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, []byte(k)), nil }

// UnmarshalText undoes MarshalText.
func (k *Keys) UnmarshalText(text []byte) error {
	b, err := hex.AppendDecode(nil, text)
	*k = Keys(b)
	return err
}

// Without returns lines, which k names, less those that are gone, and the keys of the rest.
func (k Keys) Without(lines string, gone func(key Keys) bool) (string, Keys) {
	var kept []string
	var keys Keys
	for i, line := range strings.Split(lines, "\n") {
		if !gone(k.at(i)) {
			kept, keys = append(kept, line), keys+k.at(i)
		}
	}
	return strings.Join(kept, "\n"), keys
}

// Seen is what a conversation has been shown of its user's memory.
type Seen struct {
	// Profile is a sum of the profile that a note last told of, or zero if none did.
	Profile  uint64 `json:"profile,omitzero,string"`
	Episodes Keys   `json:"episodes,omitzero"`
}

// maxSeen bounds the episodes that are handed from one continuation to the next.
const maxSeen = 256

func (s Source) remembered() bool { return s == NewProfile || s == Recalled }

func (s *Seen) add(n *Note) {
	for _, p := range n.Pieces {
		switch p.Source {
		case NewProfile:
			s.Profile = xxh3.HashString(p.Text)
		case Recalled:
			s.Episodes += p.Keys
		}
	}
}

// Standing is where a request stands in its conversation, for those who look things up for it.
type Standing struct {
	// Fresh is set if the request starts a user turn, and so takes new memory.
	Fresh bool
	// Message is the text of the newest user message, Key the conversation's
	// chain up to it, and Replies the number of replies before it.
	Message string
	Key     Chain
	Replies int

	shown map[Keys]bool
}

// Shown reports whether the model can already see an episode.
func (s *Standing) Shown(id string) bool { return len(s.shown) > 0 && s.shown[KeyOf(id)] }

// Survey says where the request stands. Call it after Replies and before Rewrite.
func (r *Request) Survey(h *History) Standing {
	s := Standing{Fresh: h.Pin == nil && !r.noPrompt, shown: map[Keys]bool{}}
	seen, from := h.Seen, 0
	if h.Pin != nil {
		seen.Episodes += h.Pin.EpisodeKeys
		from = max(r.cutAt(h.Pin.Cut), 0)
	}
	r.loadNotes(h)
	var newest *message
	for i := from; i < len(r.messages); i++ {
		if m := &r.messages[i]; m.role == user {
			n := r.notes[m.anchor()]
			if newest, s.Fresh = m, n == nil && h.Relayed <= m.repliesBefore; n != nil {
				seen.add(n)
			}
		}
	}
	for i := range len(seen.Episodes) / keySize {
		s.shown[seen.Episodes.at(i)] = true
	}
	if newest != nil {
		s.Message, s.Key, s.Replies = newest.text(), newest.chain, newest.repliesBefore
	}
	return s
}

// text returns the message's own words.
func (m *message) text() string {
	var texts []string
	for part := range m.content.Items() {
		if text := textOf(part).Text(); len(text) > 0 {
			texts = append(texts, string(text))
		}
	}
	return strings.Join(texts, "\n")
}

// Visible returns a reply's text without the reasoning that some servers leave in it.
func Visible(text []byte) string { return string(withoutReasoning(text)) }

// pinProfile puts the profile in the system prompt, if the template has a place for it.
func (w *rewriter) pinProfile() {
	if v := w.values; v.Profile+w.pin.Profile != "" && w.prompt.places(varProfile) {
		w.pin.Profile, w.pin.ProfileKeys = v.Profile, v.ProfileKeys
	}
}

// pinMemory fills a new pin. What it leaves out goes in the note.
func (w *rewriter) pinMemory() {
	v := w.values
	if v.MemoryOff || w.history.Unrecorded {
		return
	}
	w.pinProfile()
	if v.Episodes != "" && !w.r.HasHistory() && w.prompt.places(varEpisodes) {
		w.pin.Episodes, w.pin.EpisodeKeys, w.pinnedEpisodes = v.Episodes, v.EpisodeKeys, true
	}
}

func (p *Prompt) places(variable int) bool { return p.template.Uses(variableNames[variable]) }

// seen adds up the notes that the request carries so far.
func (w *rewriter) seen() (s Seen) {
	if w.values.MemoryOff {
		return s
	}
	s = w.history.Seen
	for i := range w.r.messages {
		if n := w.r.messages[i].note; n != nil {
			s.add(n)
		}
	}
	s.Episodes = s.Episodes[max(len(s.Episodes)-maxSeen*keySize, 0):]
	return s
}

// appendMemory adds the memory that the model has yet to be told.
func (w *rewriter) appendMemory(pieces []Piece) []Piece {
	v := w.values
	if !v.Looked {
		return pieces
	}
	if xxh3.HashString(v.Profile) != cmp.Or(w.seen().Profile, xxh3.HashString(w.pin.Profile)) {
		pieces = append(pieces, Piece{Source: NewProfile, Text: v.Profile, Keys: v.ProfileKeys})
	}
	if v.Episodes != "" && !w.pinnedEpisodes {
		pieces = append(pieces, Piece{Source: Recalled, Text: v.Episodes, Keys: v.EpisodeKeys})
	}
	return pieces
}

// hideMemory takes remembered text out of m's note, for good.
func (w *rewriter) hideMemory(m *message) {
	if m.note == nil || !slices.ContainsFunc(m.note.Pieces, func(p Piece) bool { return p.Source.remembered() }) {
		return
	}
	n := *m.note
	n.Pieces = n.without(Source.remembered)
	m.cause, m.changed = CauseRequestValues, true
	w.setNote(m, n)
}

// A voice writes a conversation's notes.
type voice struct {
	words  *words
	marker marker
}

// say returns a piece as the model reads it. Remembered text is kept bare, so that a line of it can be erased.
func (v *voice) say(p *Piece) string {
	var heading string
	switch {
	case !p.Source.remembered():
		return p.Text
	case p.Source == Recalled:
		heading = v.words.recalled
	case p.Text == "":
		return v.words.context + " " + v.words.noProfile
	default:
		heading = v.words.newProfile
	}
	return v.words.context + " " + v.marker.wrap(heading+"\n"+p.Text)
}
