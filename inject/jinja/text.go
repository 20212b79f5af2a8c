package jinja

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// These follow Python's string methods and Jinja2's filters, which count characters rather than bytes.

func upper(s string) string { return cases.Upper(language.Und).String(s) }
func lower(s string) string { return cases.Lower(language.Und).String(s) }

func capitalize(s string) string {
	_, n := utf8.DecodeRuneInString(s)
	// The rest is lowered with its first letter, which decides the form of a final sigma.
	return cases.Title(language.Und).String(s[:n]) + lower(s)[len(lower(s[:n])):]
}

// mapWords applies f to each run of characters that are in a word.
func mapWords(r *run, s string, inWord func(rune) bool, f func(string) string) string {
	var b strings.Builder
	for s != "" {
		r.step(1)
		word := strings.TrimLeftFunc(s, func(c rune) bool { return !inWord(c) })
		b.WriteString(s[:len(s)-len(word)])
		s = strings.TrimLeftFunc(word, inWord)
		b.WriteString(f(word[:len(word)-len(s)]))
	}
	return b.String()
}

// titleWords is the title filter.
func titleWords(r *run, s string) string {
	inWord := func(c rune) bool { return !isSpace(c) && !strings.ContainsRune("-({[<", c) }
	return mapWords(r, s, inWord, func(word string) string {
		_, n := utf8.DecodeRuneInString(word)
		return upper(word[:n]) + lower(word[n:])
	})
}

// titleLetters is the title method.
func titleLetters(r *run, s string) string {
	cased := func(c rune) bool {
		return unicode.In(c, unicode.Ll, unicode.Lu, unicode.Lt, unicode.Other_Lowercase, unicode.Other_Uppercase)
	}
	return mapWords(r, s, cased, capitalize)
}

// cutset returns a test for the characters that strip(chars) removes.
func cutset(chars Value) func(rune) bool {
	if chars.kind == kindNone {
		return isSpace
	}
	set := map[rune]bool{}
	for _, c := range chars.str() {
		set[c] = true
	}
	return func(c rune) bool { return set[c] }
}

func replace(s, old, replacement string, limit Value) string {
	n := strings.Count(s, old)
	if limit.kind != kindNone && limit.integer() >= 0 {
		n = int(min(int64(n), limit.n))
	}
	checkBytes(len(s) + n*(len(replacement)-len(old)))
	return strings.Replace(s, old, replacement, n)
}

func join(items []Value, separator string, text func(Value) string) Value {
	var b strings.Builder
	for i, item := range items {
		if i > 0 {
			b.WriteString(separator)
		}
		b.WriteString(text(item))
		checkBytes(b.Len())
	}
	return String(b.String())
}

func split(s string, separator Value, limit int64) Value {
	if limit < 0 || limit > maxItems {
		limit = maxItems // one item too many, which the caller refuses
	}
	if separator.kind != kindNone {
		if separator.str() == "" {
			fail("cannot split on an empty string")
		}
		return stringList(strings.SplitN(s, separator.s, int(limit)+1))
	}
	var parts []string
	for s = strings.TrimLeftFunc(s, isSpace); s != ""; s = strings.TrimLeftFunc(s, isSpace) {
		end := strings.IndexFunc(s, isSpace)
		if end < 0 || len(parts) == int(limit) {
			end = len(s)
		}
		parts, s = append(parts, s[:end]), s[end:]
	}
	return stringList(parts)
}

func endsLine(c rune) bool {
	return c >= '\n' && c <= '\r' || c >= 0x1c && c <= 0x1e || c == 0x85 || c == 0x2028 || c == 0x2029
}

// lines is splitlines.
func lines(s string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for s != "" {
			end := strings.IndexFunc(s, endsLine)
			if end < 0 {
				end = len(s)
			}
			if !yield(s[:end]) {
				return
			}
			_, n := utf8.DecodeRuneInString(s[end:])
			if strings.HasPrefix(s[end:], "\r\n") {
				n = 2
			}
			s = s[end+n:]
		}
	}
}

// width is a number of spaces to indent by.
func width(v Value) int64 {
	const maxWidth = 1000
	if v.integer() > maxWidth {
		fail("cannot indent by more than %d", maxWidth)
	}
	return max(v.n, 0)
}

func indent(_ *run, v Value, a []Value) Value {
	margin, first, blank := a[0].unmarked().s, a[1].truth(), a[2].truth()
	if a[0].kind != kindString {
		margin = strings.Repeat(" ", int(width(a[0])))
	}
	var b strings.Builder
	later := false
	for line := range lines(v.str() + "\n") {
		if later {
			b.WriteByte('\n')
		}
		if later && (blank || line != "") || !later && first {
			b.WriteString(margin)
		}
		b.WriteString(line)
		checkBytes(b.Len())
		later = true
	}
	return v.like(b.String())
}

func truncate(_ *run, v Value, a []Value) Value {
	length, end, leeway := a[0].integer(), a[2].unmarked().str(), a[3].integer()
	room := length - int64(a[2].length())
	if length < 0 || room < 0 || leeway < 0 {
		fail("truncate needs a length no shorter than its end, and a leeway of zero or more")
	}
	if int64(v.length())-length <= leeway {
		return v
	}
	if strings.ContainsAny(end, `<>&'"`) {
		v.unmarked()
	}
	s := string([]rune(v.str())[:room])
	if i := strings.LastIndexByte(s, ' '); i >= 0 && !a[1].truth() {
		s = s[:i]
	}
	return v.like(s + end)
}
