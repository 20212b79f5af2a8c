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

// A block is as much text as one word has bits.
type block = [64]byte

// copyBlock goes by quarters, which compile to moves. A whole block would be a call.
func copyBlock(to, from *block) {
	*(*[16]byte)(to[0:]) = [16]byte(from[0:])
	*(*[16]byte)(to[16:]) = [16]byte(from[16:])
	*(*[16]byte)(to[32:]) = [16]byte(from[32:])
	*(*[16]byte)(to[48:]) = [16]byte(from[48:])
}

// specials returns a bit for each byte of b that special reports.
func specials(b *block) uint64 {
	// The multiplication gathers a word's top bits into its top byte.
	const gather = 0x0002040810204081
	le := binary.LittleEndian
	return special(le.Uint64(b[0:]))*gather>>56 |
		special(le.Uint64(b[8:]))*gather>>56<<8 |
		special(le.Uint64(b[16:]))*gather>>56<<16 |
		special(le.Uint64(b[24:]))*gather>>56<<24 |
		special(le.Uint64(b[32:]))*gather>>56<<32 |
		special(le.Uint64(b[40:]))*gather>>56<<40 |
		special(le.Uint64(b[48:]))*gather>>56<<48 |
		special(le.Uint64(b[56:]))*gather>>56<<56
}

// text reads the string that opens at start. One with escapes is decoded onto d.decoded.
func (d *Doc) text(start int) (text []byte, end int) {
	src := d.src
	i := plainEnd(src, start+1)
	if i < len(src) && src[i] == '"' {
		return src[start+1 : i], i + 1
	}
	return d.decode(start, i)
}

// A window is a block, and room to read past its last byte.
type window = [3 * len(block{})]byte

// decode is text for a string whose first escape is at i.
//
// Tool results are full of escapes. Finding a block's all at once, and copying
// a whole block after each, keeps one escape from waiting for the one before.
func (d *Doc) decode(start, i int) (text []byte, end int) {
	const size = len(block{})
	src, first := d.src, len(d.decoded)
	// Decoding only shrinks text, so the rest of the document bounds it.
	out := slices.Grow(d.decoded, len(src)-start+2*len(window{}))
	out = out[:cap(out)]
	n := first + copy(out[first:], src[start+1:i])
	var padded window
	for i < len(src) {
		in, to := &padded, (*window)(out[n:])
		if len(src)-i >= len(in) {
			in = (*window)(src[i:])
		} else {
			clear(padded[copy(padded[:], src[i:]):])
		}
		copyBlock((*block)(to[:]), (*block)(in[:]))
		// What is at j in the block goes to j-lost.
		next, lost := size, 0
		for m := specials((*block)(in[:])); m != 0; {
			j := bits.TrailingZeros64(m) % size
			k := (j - lost) & (size - 1)
			if c := in[j]; c == '\\' && shortEscapes[in[j+1]] != 0 {
				to[k] = shortEscapes[in[j+1]]
				copyBlock((*block)(to[k+1:]), (*block)(in[j+2:]))
				m, next, lost = m&^(3<<j), max(next, j+2), lost+1
			} else if c == '"' {
				d.decoded = out[:n+k]
				return out[first : n+k], i + j + 1
			} else if c < ' ' {
				return nil, d.fail(i+j, "a control character in a string is not escaped")
			} else if c != '\\' {
				m &= m - 1
			} else if r, length := unescape(in[j:]); length > 0 {
				width := utf8.EncodeRune(to[k:], r)
				copyBlock((*block)(to[k+width:]), (*block)(in[j+length:]))
				m, next, lost = m&^((1<<length-1)<<j), max(next, j+length), lost+length-width
			} else {
				return nil, d.fail(i+j, "invalid escape in a string")
			}
		}
		i, n = i+next, n+next-lost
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
