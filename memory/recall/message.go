package recall

import (
	"cmp"
	"regexp"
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
	vague    bool    // a general word is not enough, even as its only one
	// A long chat has a word in common with almost anything. If it lacks most of
	// the message's words, one of its turns needs two of the rest.
	foreign bool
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

// review matches a question about the user as a whole, once it is known to name no subject.
var review = regexp.MustCompile(`(?i)\bwhat\b.*\b(?:(?:know|remember|recall) about me|you (?:to )?remember(?:ed)?\W*$)|\bwho am i\b|\byou remember me\b` +
	`|我是谁|(?:记得|记住|知道).*什么|记得我[吗么]`)

func (x *Index) read(text string, now time.Time) message {
	text = clip(text, maxQuery)
	words, kinds := split(text)
	lower := strings.ToLower(text)
	m := message{when: slices.ContainsFunc(whenPhrases, func(p string) bool { return strings.Contains(lower, p) })}

	// "What do I like?" turns on its one general word. "I like it" and "that works" do not.
	lookup := len(words) == 1 || hasAny(words, firstPerson) && (slices.Contains(kinds, questionEnd) || hasAny(words, questionWords))
	seen := map[string]bool{}
	dateEnd, dates, known, unknown := 0, 0, 0, 0
	for i, w := range words {
		before := words[max(i-2, 0):i]
		if i >= dateEnd && dates < maxDates {
			if p, n := readPeriod(before, words[i:], now); n > 0 {
				m.spans = append(m.spans, p.spans(x.firstYear, x.lastYear)...)
				dateEnd = i + n
				dates++
				m.words++
			}
		}
		if w == "" || lexicon[w].class == stop {
			continue
		}
		s := x.stemOf(w)
		if seen[s] {
			continue
		}
		seen[s] = true
		c := clue{class: classes[s], weight: 1}
		switch {
		case i < dateEnd:
			c.class, c.weight = general, generalWeight
		case slices.Contains(personal, s) && claimed(before), slices.Contains(habits, s) && asksOfSelf(words[:i]):
			c.class = specific
		case kinds[i] != word && strings.Contains(nounCharacters, w):
		case kinds[i] == character:
			c.class, c.weight = filler, characterWeight
		case c.class == filler, len(w) == 1, len(w) == 2 && number(w) > 0:
			c.class, c.weight = filler, fillerWeight
		case c.class == general, kinds[i] == lone:
			c.class, c.weight = general, generalWeight
		}
		if c.class != filler && i >= dateEnd {
			m.words++
		}
		switch found := x.match(&m, c, s); {
		case c.class == specific && found:
			known++
		case c.class == specific && english(s):
			unknown++
		}
	}
	m.foreign = len(x.terms) >= wideVocabulary && unknown >= max(known, 2) && len(m.speakers) == 0
	m.vague = m.words == 1 && !lookup && dates == 0 && len(m.speakers) == 0
	slices.SortStableFunc(m.clues, func(a, b clue) int { return cmp.Compare(a.postings, b.postings) })
	m.clues = m.clues[:min(len(m.clues), maxClues)]
	return m
}

// split returns a message's tokens.
func split(text string) (words []string, kinds []tokenKind) {
	scan(text, func(tok token) {
		// The unit in "4日下雨" belongs to its number, and makes no pair with what follows.
		if n := len(words); tok.kind == word && n > 2 && number(words[n-3]) > 0 && kinds[n-2] != word && kinds[n-1] != word && string(tok.text) == words[n-2]+words[n-1] {
			return
		}
		words, kinds = append(words, string(tok.text)), append(kinds, tok.kind)
	})
	return words, kinds
}

func hasAny(words, wanted []string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return slices.Contains(wanted, w) })
}

// claimed says whether the words before one make it the user's: "my work", "I still live".
func claimed(before []string) bool {
	if len(before) == 0 {
		return false
	}
	return slices.Contains(firstPerson, before[len(before)-1]) || before[0] == "i" || before[0] == "我" && before[1] == "的"
}

// asksOfSelf says whether words end in "do I" or the like, and not in "how do I".
func asksOfSelf(words []string) bool {
	n := len(words)
	return n >= 2 && words[n-1] == "i" && slices.Contains([]string{"do", "did", "am"}, words[n-2]) && (n == 2 || words[n-3] != "how")
}

func (x *Index) stemOf(word string) string {
	if id, ok := x.byWord[word]; ok {
		return x.terms[id].stem
	}
	return stem(word)
}

// match finds a stem and its kin in the index, and adds the clue if there are any.
func (x *Index) match(m *message, c clue, stem string) bool {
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
	return c.postings > 0
}
