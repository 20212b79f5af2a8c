package jinja

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const spaces = `[\s\v\x1c-\x1f\x85\pZ]*`

var (
	tagStart = regexp.MustCompile(`\{[{%#]([-+]?)`)
	rawStart = regexp.MustCompile(`^` + spaces + `raw` + spaces + `(-?)%\}`)
	rawEnd   = regexp.MustCompile(`\{%([-+]?)` + spaces + `endraw` + spaces + `([-+]?)%\}`)
)

// isSpace is Python's str.isspace.
func isSpace(c rune) bool { return unicode.IsSpace(c) || c >= 0x1c && c <= 0x1f }

// scanner cuts a file into tags by Jinja2's whitespace rules, from which gonja's differ.
type scanner struct {
	src     string
	pos     int
	at      *position
	counted int // how much of src at.line accounts for
	tags    []*tag
}

func (l *loader) scan(src string) []*tag {
	s := &scanner{src: strings.TrimSuffix(src, "\n"), at: &l.at}
	l.at.line = 1
	for {
		m := tagStart.FindStringSubmatch(s.src[s.pos:])
		if m == nil {
			s.text(len(s.src), "+")
			return s.tags
		}
		opener, sign := m[0][:2], m[1]
		if opener == outputTag && sign == "" {
			sign = "+"
		}
		s.text(s.pos+strings.Index(s.src[s.pos:], m[0]), sign)
		s.pos += len(m[0])
		if l.tags++; l.tags > maxTags {
			fail("the template has more than %d tags", maxTags)
		}
		switch raw := rawStart.FindStringSubmatch(s.src[s.pos:]); {
		case opener == "{#":
			s.comment()
		case opener == outputTag:
			s.code("}}").name = outputTag
		case raw != nil:
			s.pos += len(raw[0])
			s.raw(raw[1])
		default:
			t := s.code("%}")
			if len(t.args) == 0 || !isName(t.args[0]) {
				fail("expected a tag's name after {%%")
			}
			t.name, t.args = t.args[0].Val, t.args[1:]
		}
	}
}

// text takes the text up to end, where a tag opens with sign.
func (s *scanner) text(end int, sign string) {
	text := s.src[s.pos:end]
	switch sign {
	case "-":
		text = strings.TrimRightFunc(text, isSpace)
	case "":
		last := strings.LastIndexByte(text, '\n') + 1
		startsLine := last > 0 || s.pos == 0 || s.src[s.pos-1] == '\n'
		if startsLine && strings.TrimFunc(text[last:], isSpace) == "" {
			text = text[:last]
		}
	}
	if text != "" {
		at := *s.at
		at.line += strings.Count(s.src[s.counted:s.pos], "\n")
		s.tags = append(s.tags, &tag{at: at, name: textTag, text: text})
	}
	s.at.line += strings.Count(s.src[s.counted:end], "\n")
	s.pos, s.counted = end, end
}

// skip passes the whitespace that a tag closed with sign removes.
func (s *scanner) skip(sign string) {
	switch rest := s.src[s.pos:]; {
	case sign == "-":
		s.pos = len(s.src) - len(strings.TrimLeftFunc(rest, isSpace))
	case sign == "" && strings.HasPrefix(rest, "\n"):
		s.pos++
	}
}

// closingSign returns the - or + that ends the inside of a tag.
func closingSign(inside string) string {
	if strings.HasSuffix(inside, "-") || strings.HasSuffix(inside, "+") {
		return inside[len(inside)-1:]
	}
	return ""
}

func (s *scanner) comment() {
	inside, _, ok := strings.Cut(s.src[s.pos:], "#}")
	if !ok {
		fail("the comment is not closed with #}")
	}
	s.pos += len(inside) + len("#}")
	s.skip(closingSign(inside))
}

func (s *scanner) raw(sign string) {
	if sign == "-" {
		s.skip(sign)
	}
	rest := s.src[s.pos:]
	m := rawEnd.FindStringSubmatchIndex(rest)
	if m == nil {
		fail("raw is not closed with endraw")
	}
	s.text(s.pos+m[0], rest[m[2]:m[3]])
	s.pos += m[1] - m[0]
	s.skip(rest[m[4]:m[5]])
}

const literalBraces = "to print braces as they are, put them between {% raw %} and {% endraw %}"

// code takes a tag up to closer. gonja's lexer skips unknown characters and misreads
// newlines and escapes, so it is given one checked line with each string replaced by an index.
func (s *scanner) code(closer string) *tag {
	t := &tag{at: *s.at}
	var line strings.Builder
	for depth := 0; depth > 0 || !strings.HasPrefix(s.src[s.pos:], closer); {
		c, size := utf8.DecodeRuneInString(s.src[s.pos:])
		s.pos += size
		switch {
		case size == 0:
			refuse(literalBraces, "the tag is not closed with %s", closer)
		case c == '"' || c == '\'':
			line.WriteString(`"` + strconv.Itoa(len(t.literals)) + `"`)
			t.literals = append(t.literals, s.quoted(byte(c)))
			continue
		case isSpace(c):
			c = ' '
		case strings.ContainsRune("([{", c):
			if depth++; depth > maxDepth {
				fail("brackets are nested more than %d deep", maxDepth)
			}
		case strings.ContainsRune(")]}", c) && depth > 0:
			depth--
		case !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("_+-*/%~<>=!.,:|", c):
			refuse(literalBraces, "unexpected %q in a tag", c)
		}
		line.WriteRune(c)
	}
	s.pos += len(closer)
	sign := closingSign(line.String())
	if closer == "%}" || sign == "-" {
		s.skip(sign)
	} else {
		sign = ""
	}
	t.args = lex(strings.TrimSuffix(line.String(), sign))
	s.tags = append(s.tags, t)
	return t
}

// quoted takes the rest of a string literal, with Python's escapes.
func (s *scanner) quoted(quote byte) string {
	var b strings.Builder
	for {
		switch rest := s.src[s.pos:]; {
		case len(rest) < 2:
			fail("a string is not closed")
		case rest[0] == quote:
			s.pos++
			return b.String()
		case rest[0] != '\\':
			b.WriteByte(rest[0])
			s.pos++
		case rest[1] == '\n':
			s.pos += 2
		case rest[1] == '\'' || rest[1] == '"':
			b.WriteByte(rest[1])
			s.pos += 2
		case rest[1] < utf8.RuneSelf && !strings.ContainsRune(`abfnrtvxuUN01234567\`, rune(rest[1])):
			b.WriteString(rest[:2])
			s.pos += 2
		default:
			c, _, tail, err := strconv.UnquoteChar(rest, quote)
			if err != nil || c == 0 {
				refuse(`write a backslash as \\`, "a string has an unsupported escape")
			}
			b.WriteRune(c)
			s.pos = len(s.src) - len(tail)
		}
	}
}
