// Package recall ranks one user's episodes against a message, in English and
// Chinese, with no model and no I/O. It answers two questions apart: whether
// an episode has to do with the message at all, and how high it ranks.
// docs/recall.md describes both.
package recall

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/preface/preface/memory"
)

// An Index holds one user's episodes. Search is safe beside other Searches;
// Add needs the index to itself. Results depend only on the episodes and their
// order, not on how they were batched, so replicas agree.
type Index struct {
	turns  []turn
	byID   map[string]int32
	scenes []scene
	latest map[string]int32 // each conversation's last turn

	terms    []term
	byStem   map[string]int32
	byWord   map[string]int32   // spares the stemmer a word that it has seen
	byPrefix map[string][]int32 // stems by their first kinPrefix bytes

	speakers  []speaker
	bySpeaker map[string]int32

	firstYear, lastYear int // of the episodes that have a time
	length              int // of all turns
	bytes               int
}

// none stands for no turn, term or speaker.
const none = -1

// A turn is an episode and its place in a conversation.
type turn struct {
	memory.Episode
	prev, next int32
	scene      int32
	speaker    int32
	length     int32   // in terms
	prior      float32 // a longer turn is likelier to hold a fact
	asks       bool    // it has a question
	dated      bool    // it has a time word
}

type term struct {
	stem     string
	postings []posting
	names    []int32 // the speakers who have this word in their name
}

// A posting counts a term in one turn: in its statements, and in its questions.
type posting struct {
	turn          int32
	stated, asked uint16
}

// NewIndex returns an empty index.
func NewIndex() *Index {
	return &Index{
		byID: map[string]int32{}, latest: map[string]int32{}, bySpeaker: map[string]int32{},
		byStem: map[string]int32{}, byWord: map[string]int32{}, byPrefix: map[string][]int32{},
	}
}

// Len is the number of episodes.
func (x *Index) Len() int { return len(x.turns) }

// Size is roughly the bytes of memory that the index holds, texts included.
func (x *Index) Size() int { return x.bytes }

// Add appends episodes. One with a known ID takes the old one out and goes to
// the end, unless the two are equal; that costs one rebuild for the whole call.
func (x *Index) Add(episodes ...memory.Episode) {
	x.turns = slices.Grow(x.turns, len(episodes))
	replaced := false
	for _, e := range episodes {
		old, known := x.byID[e.ID]
		if known && equal(x.turns[old].Episode, e) {
			continue
		}
		if replaced = replaced || known; replaced {
			x.byID[e.ID] = int32(len(x.turns))
			x.turns = append(x.turns, turn{Episode: e})
		} else {
			x.index(e)
		}
	}
	if replaced {
		fresh := NewIndex()
		fresh.turns = make([]turn, 0, len(x.byID))
		for i := range x.turns {
			if e := x.turns[i].Episode; x.byID[e.ID] == int32(i) {
				fresh.index(e)
			}
		}
		*x = *fresh
	}
}

func equal(a, b memory.Episode) bool {
	return a.Text == b.Text && a.Time.Equal(b.Time) && a.Conversation == b.Conversation && a.Speaker == b.Speaker
}

// mapEntry is about what a map spends on a string key and a small value.
const mapEntry = 48

func (x *Index) index(e memory.Episode) {
	at := int32(len(x.turns))
	t := turn{Episode: e, prev: none, next: none}
	sentence := make([]int32, 0, 64)
	post := func(asked bool) {
		for _, id := range sentence {
			x.post(id, at, asked)
		}
		t.length += int32(len(sentence))
		t.asks = t.asks || asked
		sentence = sentence[:0]
	}
	for _, text := range []string{clip(e.Speaker, maxName), clip(e.Text, maxEpisode)} {
		scan(text, func(tok token) {
			switch entry := lexicon[string(tok.text)]; tok.kind {
			case statementEnd, questionEnd:
				post(tok.kind == questionEnd)
			default:
				t.dated = t.dated || entry.time
				if entry.class != stop {
					sentence = append(sentence, x.intern(tok.text))
				}
			}
		})
		post(false)
	}
	t.prior = float32(math.Pow(float64(min(t.length, fullLength)+1)/fullLength, lengthPower))
	x.place(&t, at)
	x.turns = append(x.turns, t)
	x.byID[e.ID] = at
	if year := e.Time.UTC().Year(); !e.Time.IsZero() {
		x.firstYear, x.lastYear = min(cmp.Or(x.firstYear, year), year), max(x.lastYear, year)
	}
	x.length += int(t.length)
	x.bytes += int(unsafe.Sizeof(t)) + mapEntry + len(e.ID) + len(e.Text) + len(e.Conversation) + len(e.Speaker)
}

func (x *Index) post(id, at int32, asked bool) {
	t := &x.terms[id]
	if n := len(t.postings); n == 0 || t.postings[n-1].turn != at {
		before := cap(t.postings)
		t.postings = append(t.postings, posting{turn: at})
		x.bytes += (cap(t.postings) - before) * int(unsafe.Sizeof(posting{}))
	}
	if p := &t.postings[len(t.postings)-1]; asked {
		p.asked++
	} else {
		p.stated++
	}
}

// intern returns a word's term, which it creates if need be.
func (x *Index) intern(word []byte) int32 {
	if id, ok := x.byWord[string(word)]; ok {
		return id
	}
	w := string(word)
	s := stem(w)
	id, ok := x.byStem[s]
	if !ok {
		id = int32(len(x.terms))
		x.terms = append(x.terms, term{stem: s})
		x.byStem[s] = id
		x.bytes += int(unsafe.Sizeof(term{})) + mapEntry + len(s)
		if p := prefix(s); p != "" && len(x.byPrefix[p]) < maxKin {
			x.byPrefix[p] = append(x.byPrefix[p], id)
			x.bytes += mapEntry
		}
	}
	x.byWord[w] = id
	x.bytes += mapEntry + len(w)
	return id
}

// prefix is the key under which an English stem finds its kin, or "".
func prefix(stem string) string {
	if len(stem) < kinPrefix || !english(stem) {
		return ""
	}
	return stem[:kinPrefix]
}

// clip keeps the two ends of a long text, where a message says what it wants.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit/2]+"\n"+text[len(text)-limit/2:], " ")
}
