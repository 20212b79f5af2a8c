package scan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// special sets the top bit of the first byte of w that is a quote, a backslash
// or a control character. Higher bits may be set falsely.
func special(w uint64) uint64 {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	// XOR with 2 moves the quote next to the control characters, so one subtraction finds both.
	return ((w ^ ones*2 - ones*0x21) | (w ^ ones*'\\' - ones)) &^ w & tops
}

// plainEnd returns the index of the first byte from i on that a JSON string cannot hold as it is.
func plainEnd(s []byte, i int) int {
	for ; i+8 <= len(s); i += 8 {
		if m := special(binary.LittleEndian.Uint64(s[i:])); m != 0 {
			return i + bits.TrailingZeros64(m)/8
		}
	}
	for i < len(s) && s[i] >= ' ' && s[i] != '"' && s[i] != '\\' {
		i++
	}
	return i
}

// text reads the string that opens at start. One with escapes is decoded onto d.decoded.
func (d *Doc) text(start int) (text []byte, end int) {
	src := d.src
	i := plainEnd(src, start+1)
	if i < len(src) && src[i] == '"' {
		return src[start+1 : i], i + 1
	}
	// Decoding only shrinks text, so the rest of the document bounds it.
	first := len(d.decoded)
	out := slices.Grow(d.decoded, len(src)-start)
	out = out[:cap(out)]
	n := first + copy(out[first:], src[start+1:i])
	for i < len(src) {
		switch c := src[i]; {
		case c == '"':
			d.decoded = out[:n]
			return out[first:n], i + 1
		case c < ' ':
			return nil, d.fail(i, "a control character in a string is not escaped")
		case c != '\\':
			out[n] = c
			n, i = n+1, i+1
		case i+1 < len(src) && shortEscapes[src[i+1]] != 0:
			out[n] = shortEscapes[src[i+1]]
			n, i = n+1, i+2
		default:
			r, size := unescape(src[i:])
			if size == 0 {
				return nil, d.fail(i, "invalid escape in a string")
			}
			n, i = n+utf8.EncodeRune(out[n:], r), i+size
		}
		for i+8 <= len(src) {
			w := binary.LittleEndian.Uint64(src[i:])
			binary.LittleEndian.PutUint64(out[n:], w)
			if m := special(w); m != 0 {
				plain := bits.TrailingZeros64(m) / 8
				n, i = n+plain, i+plain
				break
			}
			n, i = n+8, i+8
		}
	}
	return nil, d.fail(i, "")
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unescape decodes the escape that s starts with; size is 0 if it is invalid.
// Half a surrogate pair becomes U+FFFD.
func unescape(s []byte) (r rune, size int) {
	if len(s) > 1 && shortEscapes[s[1]] != 0 {
		return rune(shortEscapes[s[1]]), 2
	}
	switch r = codeUnit(s); {
	case r < 0:
		return 0, 0
	case !utf16.IsSurrogate(r):
		return r, 6
	}
	if r = utf16.DecodeRune(r, codeUnit(s[6:])); r != utf8.RuneError {
		return r, 12
	}
	return utf8.RuneError, 6
}

// codeUnit reads \uXXXX, or returns a negative number.
func codeUnit(s []byte) rune {
	if len(s) < 6 || s[0] != '\\' || s[1] != 'u' {
		return -1
	}
	return rune(hexValues[s[2]])<<12 | rune(hexValues[s[3]])<<8 | rune(hexValues[s[4]])<<4 | rune(hexValues[s[5]])
}

const hexDigits = "0123456789abcdef"

var hexValues = func() (t [256]int8) {
	for c := range t {
		t[c] = int8(bytes.Index([]byte(hexDigits), bytes.ToLower([]byte{byte(c)})))
	}
	return t
}()

// AppendEscaped appends text as the inside of a JSON string, escaping only what JSON requires.
func AppendEscaped(dst, text []byte) []byte {
	for {
		i := plainEnd(text, 0)
		if dst = append(dst, text[:i]...); i == len(text) {
			return dst
		}
		switch c := text[i]; c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		case '\t':
			dst = append(dst, `\t`...)
		default:
			dst = append(dst, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&15])
		}
		text = text[i+1:]
	}
}

// Unescape decodes the inside of a valid JSON string.
func Unescape(escaped []byte) []byte {
	d := Doc{src: slices.Concat([]byte{'"'}, escaped, []byte{'"'})}
	text, _ := d.text(0)
	return text
}

// A Cursor walks a string's text and its JSON spelling together, so that text
// which an edit leaves alone keeps the escapes that the client chose.
type Cursor struct {
	spelling []byte
	at, size int // in the text
}

// NewCursor starts a Cursor on spelling, the inside of a valid JSON string whose text has size bytes.
func NewCursor(spelling []byte, size int) Cursor { return Cursor{spelling: spelling, size: size} }

// To moves forward to an offset in the text, which must start a character, and
// returns the spelling of what it passed.
func (c *Cursor) To(offset int) []byte {
	n := len(c.spelling)
	if offset < c.size {
		n = 0
		for left := offset - c.at; left > 0; {
			plain := bytes.IndexByte(c.spelling[n:n+left], '\\')
			if plain < 0 {
				n += left
				break
			}
			r, size := unescape(c.spelling[n+plain:])
			n, left = n+plain+size, left-plain-utf8.RuneLen(r)
		}
	}
	passed := c.spelling[:n]
	c.spelling, c.at = c.spelling[n:], offset
	return passed
}
