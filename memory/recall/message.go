package recall

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// A message is a query's text, as read against one index.
type message struct {
	clues    []clue // the words that the index has, rarest first
	words    int    // how many say something, found in the index or not; a date is one
	spans    []span
	speakers []int32 // those it names
	when     bool    // it asks for a time
}

// A clue is a word of the message, and the terms that match it.
type clue struct {
	class    class
	weight   float32
	forms    []form
	postings int
}

type form struct {
	term   int32
	weight float32
	proves bool // close enough to be the same word
}

var whenPhrases = []string{"when ", "how long", "what year", "which year", "what month", "which month", "what date", "what day", "什么时候", "哪天", "多久"}

func (x *Index) read(text string, now time.Time) message {
	text = clip(text, maxQuery)
	var words []string
	var kinds []tokenKind
	scan(text, func(tok token) {
		// A date's unit counts once, not again in a pair with what follows it.
		if n := len(words); tok.kind == word && n > 1 && number(words[n-2]) > 0 && kinds[n-1] != word && strings.HasPrefix(string(tok.text), words[n-1]) {
			return
		}
		words, kinds = append(words, string(tok.text)), append(kinds, tok.kind)
	})
	var m message
	lower := strings.ToLower(text)
	m.when = slices.ContainsFunc(whenPhrases, func(p string) bool { return strings.Contains(lower, p) })

	seen := map[string]bool{}
	before, dateEnd, dates := "", 0, 0
	for i, w := range words {
		if i >= dateEnd && dates < maxDates {
			if p, n := readPeriod(before, words[i:], now); n > 0 {
				m.spans = append(m.spans, p.spans(x.firstYear, x.lastYear)...)
				dateEnd = i + n
				dates++
			}
		}
		own := before == "my" || before == "our"
		if before = w; w == "" || lexicon[w].class == stop {
			continue
		}
		s := x.stemOf(w)
		if seen[s] {
			continue
		}
		seen[s] = true
		c := clue{class: classes[s], weight: 1}
		switch {
		case kinds[i] == character:
			c.class, c.weight = filler, characterWeight
		case i < dateEnd:
			c.class, c.weight = general, generalWeight
		case c.class == filler:
			c.weight = fillerWeight
		case c.class == general && own: // "my work" is about the user; "how does it work" is not
			c.class, c.weight = specific, generalWeight
		case c.class == general, kinds[i] == lone, len(w) == 1, len(w) == 2 && number(w) > 0:
			c.class, c.weight = general, generalWeight
		}
		if c.class != filler && (i >= dateEnd || i == dateEnd-1) {
			m.words++
		}
		x.match(&m, c, s)
	}
	slices.SortStableFunc(m.clues, func(a, b clue) int { return cmp.Compare(a.postings, b.postings) })
	m.clues = m.clues[:min(len(m.clues), maxClues)]
	return m
}

func (x *Index) stemOf(word string) string {
	if id, ok := x.byWord[word]; ok {
		return x.terms[id].stem
	}
	return stem(word)
}

// match finds a stem and its kin in the index, and adds the clue if there are any.
func (x *Index) match(m *message, c clue, stem string) {
	if id, ok := x.byStem[stem]; ok {
		c.forms = append(c.forms, form{id, 1, true})
		for _, s := range x.terms[id].names {
			if x.speakers[s].confirmed && len(m.speakers) < maxClues {
				// People are named when spoken to, so a name in the text says little.
				c.class, c.weight = general, nameWeight
				m.speakers = append(m.speakers, s)
			}
		}
	}
	// The stemmer leaves "allergy" and "allergic" apart, and "photo" and "photography".
	for _, id := range x.byPrefix[prefix(stem)] {
		other := x.terms[id].stem
		shared, shorter := kinPrefix, min(len(stem), len(other))
		for shared < shorter && stem[shared] == other[shared] {
			shared++
		}
		if other != stem && (shared == shorter || shared > kinPrefix && shared == shorter-1) {
			c.forms = append(c.forms, form{id, kinWeight, shared > kinPrefix && max(len(stem), len(other))-shared <= 2})
		}
	}
	for _, f := range c.forms {
		c.postings += len(x.terms[f.term].postings)
	}
	if c.postings > 0 {
		m.clues = append(m.clues, c)
	}
}
