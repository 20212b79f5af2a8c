package recall

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	snowball "github.com/blevesearch/snowballstem/english"
	"golang.org/x/text/unicode/norm"
)

type tokenKind uint8

const (
	word         tokenKind = iota // or, in a script without spaces, a pair of characters
	character                     // one of several that may form words together
	lone                          // a character that has only function words around it
	statementEnd                  // has no text
	questionEnd                   // has no text
)

// A token's text is in lower case, and is valid only until the next token.
type token struct {
	kind tokenKind
	text []byte
}

type scanner struct {
	emit func(token)
	word []byte
	run  []rune // of a script without spaces
}

// scan cuts text into tokens. Width, case and accents make no difference.
func scan(text string, emit func(token)) {
	s := scanner{emit: emit, word: make([]byte, 0, maxWord+utf8.UTFMax)}
	for _, r := range norm.NFKD.String(text) {
		switch {
		case 'a' <= r && r <= 'z', '0' <= r && r <= '9':
			s.letter(r)
		case r >= 0x300 && r <= 0x36f: // an accent
		case r >= 0xe00 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai):
			s.endWord()
			s.run = append(s.run, r)
		case unicode.IsLetter(r), r >= utf8.RuneSelf && (unicode.IsDigit(r) || len(s.word) > 0 && unicode.IsMark(r)):
			s.letter(unicode.ToLower(r))
		case (r == '\'' || r == '’') && len(s.word) > 0:
			s.letter('\'')
		default:
			s.endRun()
			s.endWord()
			switch r {
			case '?':
				emit(token{kind: questionEnd})
			case '.', '!', '\n', '。':
				emit(token{kind: statementEnd})
			}
		}
	}
	s.endRun()
	s.endWord()
}

func (s *scanner) letter(r rune) {
	if len(s.run) > 0 {
		s.endRun()
	}
	if len(s.word) < maxWord {
		s.word = utf8.AppendRune(s.word, r)
	}
}

// endWord emits the word so far, less any clitic: "Ann's" is "ann", and "won't" is nothing.
func (s *scanner) endWord() {
	w := s.word
	s.word = s.word[:0]
	for i := len(w) - 1; i >= 0; i-- {
		if w[i] != '\'' {
			continue
		}
		switch string(w[i+1:]) {
		case "t":
			return
		case "", "s", "m", "d", "re", "ve", "ll":
			w = w[:i]
		}
	}
	if len(w) > 0 {
		s.emit(token{word, w})
	}
}

// endRun cuts a run of characters at the words that the lexicon knows, longest
// first. What lies between them is unknown, so it becomes characters and pairs.
func (s *scanner) endRun() {
	run, from := s.run, 0
	s.run = s.run[:0]
	for i := 0; i < len(run); {
		n := min(longestChinese, len(run)-i)
		for n > 0 && lexicon[string(s.encode(run[i:i+n]))] == (entry{}) {
			n--
		}
		if n == 0 {
			i++
			continue
		}
		s.pairs(run[from:i])
		s.emit(token{word, s.encode(run[i : i+n])})
		i += n
		from = i
	}
	s.pairs(run[from:])
}

func (s *scanner) pairs(run []rune) {
	heavy := 0
	for _, r := range run {
		if !light[r] {
			heavy++
		}
	}
	kind := character
	if heavy == 1 {
		kind = lone
	}
	for i, r := range run {
		if !light[r] {
			s.emit(token{kind, s.encode(run[i : i+1])})
		}
		if i > 0 && (!light[r] || !light[run[i-1]]) {
			s.emit(token{word, s.encode(run[i-1 : i+1])})
		}
	}
}

// encode borrows the spare end of the word's buffer.
func (s *scanner) encode(run []rune) []byte {
	b := s.word[len(s.word):]
	for _, r := range run {
		b = utf8.AppendRune(b, r)
	}
	return b
}

func english(word string) bool {
	return !strings.ContainsFunc(word, func(r rune) bool { return r < 'a' || r > 'z' })
}

// stem maps the forms of an English word to one. Other words change only if they are listed as irregular.
func stem(word string) string {
	if base, ok := irregular[word]; ok {
		word = base
	}
	if !english(word) {
		return word
	}
	env := snowballstem.NewEnv(word)
	snowball.Stem(env)
	return env.Current()
}
