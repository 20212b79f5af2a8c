package recall

import (
	"strings"
	"unicode"
	"unsafe"
)

// A scene is up to sceneTurns consecutive turns of one conversation.
type scene struct {
	turns, length int32
	questions     int32 // turns that ask something and have no speaker
	returns       int32 // turns whose speaker also spoke two turns earlier, but not one
	// Only in a dialogue does a turn lend its words to its neighbours. A list
	// of facts may share a conversation or a time, and still be unrelated.
	dialogue bool
}

type speaker struct {
	// A label such as "Allergy:" looks like a speaker, so one that is only read
	// from the text counts once it has taken part in a dialogue.
	confirmed bool
}

// place links a turn to the one before it, and gives it a speaker and a scene.
func (x *Index) place(t *turn, at int32) {
	t.speaker = x.speakerOf(t)
	if last, ok := x.latest[t.Conversation]; ok && follows(t, &x.turns[last]) {
		t.prev, t.scene = last, x.turns[last].scene
		x.turns[last].next = at
	}
	x.latest[t.Conversation] = at
	if t.prev == none || x.scenes[t.scene].turns >= sceneTurns {
		x.scenes = append(x.scenes, scene{dialogue: t.prev != none && x.scenes[t.scene].dialogue})
		t.scene = int32(len(x.scenes) - 1)
		x.bytes += int(unsafe.Sizeof(scene{})) + mapEntry
	}
	s := &x.scenes[t.scene]
	s.turns++
	s.length += t.length
	switch {
	case t.speaker == none:
		if t.asks {
			s.questions++
		}
		s.dialogue = s.dialogue || s.questions >= 2 && s.questions*8 >= s.turns
	case t.prev != none && x.turns[t.prev].speaker != t.speaker:
		prev := &x.turns[t.prev]
		if prev.prev != none && x.turns[prev.prev].speaker == t.speaker {
			s.returns++
		}
		if s.returns >= 2 || t.Speaker != "" && prev.Speaker != "" {
			s.dialogue, x.speakers[t.speaker].confirmed = true, true
		}
	}
}

// follows says whether t continues from the last turn with its conversation
// id. Without an id, that takes the same sitting and the same kind of episode.
func follows(t, last *turn) bool {
	return t.Conversation != "" ||
		t.Time.Sub(last.Time).Abs() <= sitting && (t.speaker == none) == (last.speaker == none)
}

func (x *Index) speakerOf(t *turn) int32 {
	name := clip(t.Speaker, maxName)
	if name == "" {
		if name = label(t.Text); name == "" {
			return none
		}
	}
	id, ok := x.bySpeaker[name]
	if !ok {
		id = int32(len(x.speakers))
		x.speakers = append(x.speakers, speaker{})
		x.bySpeaker[name] = id
		x.bytes += mapEntry
		scan(name, func(tok token) {
			if tok.kind == word && lexicon[string(tok.text)].class != stop {
				term := x.intern(tok.text)
				if t := &x.terms[term]; len(t.names) < maxKin {
					t.names = append(t.names, id)
				}
			}
		})
	}
	return id
}

// label returns the name in a transcript's line, "Ann: …" or "[10:02] Ann: …", or "".
func label(text string) string {
	text = text[:min(len(text), 2*maxName)]
	if strings.HasPrefix(text, "[") {
		_, text, _ = strings.Cut(text, "]")
	}
	end := strings.IndexAny(text, ":：")
	if end < 0 || end > maxName || strings.HasPrefix(text[end:], "://") {
		return ""
	}
	name := strings.TrimSpace(text[:end])
	if strings.Count(name, " ") > 2 || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && r != ' ' && r != '-' }) {
		return ""
	}
	return name
}
