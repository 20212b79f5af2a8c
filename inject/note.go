package inject

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
)

// Source says where a piece of a note came from. Pieces are in this order, so
// instructions come last. The ledger stores these numbers.
type Source uint8

// The sources of a note's pieces.
const (
	MovedData Source = iota
	NewProfile
	Recalled
	Clock
	MovedFact
	NewTask
	ConfigExtra
	MovedExtra
	RequestExtra
)

func (s Source) expires() bool { return s == MovedData || s >= ConfigExtra }

// A Piece is one labelled line or block of a note.
type Piece struct {
	Source Source `json:"source"`
	Text   string `json:"text"`
	// Keys name the lines of remembered text.
	Keys Keys `json:"keys,omitzero"`
}

// Hold says what stands between a note's expiring pieces and their expiry. The ledger stores these numbers.
type Hold uint8

const (
	// Free pieces expire unless reasoning is bound to them.
	Free Hold = iota
	// Covered pieces follow a breakpoint of the client's, so the history before them stays cached.
	Covered
	// Cached pieces are inside the provider's only cache entry.
	Cached
	// Kept pieces have outlived their turn, and later turns rest on them.
	Kept
)

// A Note is the text that preface put at the end of one user message.
type Note struct {
	// Anchor is from the Chain of that message.
	Anchor uint64  `json:"anchor,string"`
	Pieces []Piece `json:"pieces"`
	// Part is set if it was a part of its own, and not the end of a string.
	Part bool `json:"part,omitzero"`
	Hold Hold `json:"hold,omitzero"`
}

func (m *message) anchor() uint64 { return binary.LittleEndian.Uint64(m.chain[:]) }

func (n *Note) text(v *voice) string {
	if len(n.Pieces) == 1 {
		return v.say(&n.Pieces[0])
	}
	texts := make([]string, len(n.Pieces))
	for i := range n.Pieces {
		texts[i] = v.say(&n.Pieces[i])
	}
	return strings.Join(texts, "\n")
}

func (n *Note) mayExpire() bool {
	return n.Hold != Kept && slices.ContainsFunc(n.Pieces, func(p Piece) bool { return p.Source.expires() })
}

// without returns the note's other pieces, in new memory.
func (n *Note) without(drop func(Source) bool) []Piece {
	return slices.DeleteFunc(slices.Clone(n.Pieces), func(p Piece) bool { return drop(p.Source) })
}

// SameButForClocks reports whether two entries differ at most in the time, so
// that either would do for both callers. turn.extra counts as a clock: all
// else that it can read is in the pin. So does the prompt's version, which is no caller's own.
func (e *Entry) SameButForClocks(other *Entry) bool {
	pin := other.Pin
	if pin != nil && e.Pin != nil {
		pin = new(*pin)
		pin.Version = e.Pin.Version
	}
	isClock := func(s Source) bool { return s == Clock || s == ConfigExtra }
	return e.Pin.Equal(pin) && slices.EqualFunc(e.Notes, other.Notes, func(a, b Note) bool {
		return a.Anchor == b.Anchor && len(a.Pieces) == len(b.Pieces) && slices.Equal(a.without(isClock), b.without(isClock))
	})
}

// appendPiece labels text, unless it is blank.
func (w *words) appendPiece(pieces []Piece, source Source, text string, m marker) []Piece {
	if text = strings.TrimSpace(text); text == "" {
		return pieces
	}
	label := w.thisTurn
	switch source {
	case MovedData:
		label, text = w.context, m.wrap(text)
	case Clock, MovedFact:
		label = w.context
	case NewTask:
		label = w.newTask
	}
	return append(pieces, Piece{Source: source, Text: label + " " + text})
}

func sortPieces(pieces []Piece) []Piece {
	slices.SortStableFunc(pieces, func(a, b Piece) int { return int(a.Source) - int(b.Source) })
	return pieces
}

func (r *Request) loadNotes(h *History) {
	for _, e := range h.Entries {
		for i := range e.Notes {
			r.notes[e.Notes[i].Anchor] = &e.Notes[i]
		}
	}
}

// planNotes puts each known note back on its message, lets earlier turns'
// extras expire, and writes this turn's note.
func (w *rewriter) planNotes() error {
	r := w.r
	r.loadNotes(w.history)
	// Going backwards, bound and blocks describe what follows each message.
	var current *message
	bound, blocks := false, 0
	for i := range slices.Backward(r.messages) {
		m := &r.messages[i]
		if m.role == user {
			if m.note = r.notes[m.anchor()]; w.values.MemoryOff {
				w.hideMemory(m)
			}
			if current == nil {
				current, w.turn, w.loopBound = m, i, bound
			} else if m.note != nil && m.note.mayExpire() {
				w.expire(m, bound, blocks+m.blocks)
			}
			if w.history.Relayed <= m.repliesBefore {
				// If this turn's entry is lost, so is what became of the note before. Decide as it did.
				bound, blocks = false, 0
			}
		}
		bound, blocks = bound || m.bound, blocks+max(m.blocks, 1)
	}

	switch {
	case current == nil && w.history.Continued:
		// A tool loop whose note the provider holds.
		return nil
	case current == nil:
		// With no user message to end, the note ends the system prompt, so that nothing is lost.
		// It is not replayed, so a changed task must be told again each time.
		told := w.pin.Told
		pieces, err := w.freshPieces()
		w.homeless, w.pin.Told = (&Note{Pieces: pieces}).text(&r.voice), told
		return err
	case current.note != nil || w.history.Relayed > current.repliesBefore:
		w.continueLoop(current)
		return nil
	}
	pieces, err := w.freshPieces()
	if current.cause = CauseRequestValues; current.repliesBefore < len(r.replies) {
		current.cause = CauseLedgerMiss
	}
	if len(pieces) > 0 {
		w.setNote(current, w.newNote(current, pieces))
	}
	return err
}

func (w *rewriter) newNote(m *message, pieces []Piece) Note {
	n := Note{Anchor: m.anchor(), Pieces: pieces, Part: m.hasParts()}
	switch {
	case m.marked || w.turn > 0 && w.r.messages[w.turn-1].marked:
		n.Hold = Covered
	case w.r.autoBreakpoint || w.markedInLoop():
		n.Hold = Cached
	}
	return n
}

func (w *rewriter) markedInLoop() bool {
	return slices.ContainsFunc(w.r.messages[w.turn+1:], func(m message) bool { return m.marked })
}

// setNote gives m a note and records it.
func (w *rewriter) setNote(m *message, n Note) {
	m.note = &n
	w.entry.Notes = append(w.entry.Notes, n)
}

func (w *rewriter) freshPieces() ([]Piece, error) {
	extra, err := w.policy.Extra.render(w.values)
	if err != nil {
		return nil, err
	}
	words := w.prompt.words
	pieces := words.appendPiece(slices.Clone(w.r.moved), ConfigExtra, extra, w.marker)
	pieces = words.appendPiece(pieces, RequestExtra, w.values.Extra, w.marker)
	if task := w.prompt.task(w.values.Task); task != w.prompt.task(w.pin.Told) {
		pieces = words.appendPiece(pieces, NewTask, cmp.Or(task, words.noTask), w.marker)
		w.pin.Told = w.values.Task
	}
	return sortPieces(w.appendMemory(pieces)), nil
}

// continueLoop keeps a tool loop's note as it was, clock included, unless the client changed an extra or its passages.
func (w *rewriter) continueLoop(m *message) {
	old := cmp.Or(m.note, &Note{})
	pieces := old.Pieces
	asked := w.prompt.words.appendPiece(w.r.moved, RequestExtra, w.values.Extra, w.marker)
	for _, source := range [...]Source{MovedData, MovedExtra, RequestExtra} {
		if now := (&Note{Pieces: asked}).without(func(s Source) bool { return s != source }); len(now) > 0 {
			pieces = sortPieces(append((&Note{Pieces: pieces}).without(func(s Source) bool { return s == source }), now...))
		}
	}
	n := *old
	if m.note == nil {
		n = w.newNote(m, nil)
	} else if n.Hold == Free && n.mayExpire() && w.markedInLoop() {
		n.Hold = Cached
	}
	n.Pieces = pieces
	if !slices.Equal(pieces, old.Pieces) {
		m.cause, m.changed = CauseRequestValues, true
	}
	if m.changed || m.note != nil && n.Hold != old.Hold {
		w.setNote(m, n)
	}
}

// lookback is how many of the client's blocks may lie between a breakpoint and
// an earlier cache entry. Anthropic searches 20 places, the breakpoint's own
// included. The rest is room for notes, and for a breakpoint that had to skip a string.
const lookback = 16

// keeps reports whether the expiring pieces of n must stay, given what follows them.
func (w *rewriter) keeps(n *Note, bound bool, blocks int) bool {
	if keep := w.policy.Keep; keep == "always" || keep == "never" {
		return keep == "always"
	}
	return bound || n.Hold == Cached || n.Hold == Covered && blocks > lookback
}

// expire decides, once and for all, what becomes of an earlier turn's expiring pieces.
func (w *rewriter) expire(m *message, bound bool, blocks int) {
	n := *m.note
	if w.keeps(&n, bound, blocks) {
		n.Hold = Kept
	} else {
		n.Pieces = n.without(Source.expires)
		m.cause, m.changed = CauseExpiredExtra, true
		m.farBack = blocks > lookback
	}
	w.setNote(m, n)
}
