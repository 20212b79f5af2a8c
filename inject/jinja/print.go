package jinja

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
)

// text is Python's str.
func (v Value) text() string {
	switch v.kind {
	case kindString, kindUndefined:
		return v.s
	case kindTime:
		return v.time.Format(time.DateTime + "-07:00")
	case kindDate:
		return v.time.Format(time.DateOnly)
	}
	var b strings.Builder
	v.repr(&b)
	return b.String()
}

func (v Value) brackets() string {
	switch v.kind {
	case kindMap:
		return "{}"
	case kindTuple:
		return "()"
	}
	return "[]"
}

// repr is Python's repr.
func (v Value) repr(b *strings.Builder) {
	switch v.kind {
	case kindString:
		reprString(b, v.unmarked().s)
	case kindUndefined:
		b.WriteString("Undefined")
	case kindNone:
		b.WriteString("None")
	case kindBool:
		b.WriteString([]string{"False", "True"}[v.n])
	case kindInt:
		b.WriteString(strconv.FormatInt(v.n, 10))
	case kindTime, kindDate:
		fail("cannot print %s inside a list or mapping", v.kind)
	default:
		b.WriteByte(v.brackets()[0])
		for i, item := range v.items {
			if i > 0 {
				b.WriteString(", ")
			}
			if v.kind == kindMap {
				reprString(b, v.keys[i])
				b.WriteString(": ")
			}
			item.repr(b)
		}
		if v.kind == kindTuple && len(v.items) == 1 {
			b.WriteByte(',')
		}
		b.WriteByte(v.brackets()[1])
	}
}

func reprString(b *strings.Builder, s string) {
	quote := '\''
	if strings.Contains(s, "'") && !strings.Contains(s, `"`) {
		quote = '"'
	}
	b.WriteRune(quote)
	for _, c := range s {
		switch short := strings.IndexRune("\n\r\t", c); {
		case c == quote || c == '\\':
			b.WriteByte('\\')
			b.WriteRune(c)
		case short >= 0:
			b.WriteByte('\\')
			b.WriteByte("nrt"[short])
		case unicode.IsPrint(c):
			b.WriteRune(c)
		case c <= 0xff:
			fmt.Fprintf(b, `\x%02x`, c)
		case c <= 0xffff:
			fmt.Fprintf(b, `\u%04x`, c)
		default:
			fmt.Fprintf(b, `\U%08x`, c)
		}
		checkBytes(b.Len())
	}
	b.WriteRune(quote)
}

func (v Value) jsonScalar() string {
	switch v.kind {
	case kindNone:
		return "null"
	case kindBool, kindInt:
		return strings.ToLower(v.text())
	}
	fail("cannot write %s as JSON", v.kind)
	return ""
}

// toJSON writes v as Jinja2's tojson does: keys sorted, in ASCII, safe inside HTML.
// margin is a newline and the current indentation, or "" for one line.
func (v Value) toJSON(b *strings.Builder, margin, indent string) {
	if v.kind == kindString {
		jsonString(b, v.s)
		return
	}
	if v.compound == nil || v.isClock() {
		b.WriteString(v.jsonScalar())
		return
	}
	ends, inner, comma := "[]", margin+indent, ","
	if v.kind == kindMap {
		ends = "{}"
	}
	if margin == "" {
		comma = ", "
	}
	keys := slices.Sorted(slices.Values(v.keys))
	b.WriteByte(ends[0])
	for i, item := range v.items {
		if i > 0 {
			b.WriteString(comma)
		}
		b.WriteString(inner)
		checkBytes(b.Len())
		if v.kind == kindMap {
			jsonString(b, keys[i])
			b.WriteString(": ")
			item, _ = v.get(keys[i])
		}
		item.toJSON(b, inner, indent)
	}
	if len(v.items) > 0 {
		b.WriteString(margin)
	}
	b.WriteByte(ends[1])
}

func jsonString(b *strings.Builder, s string) {
	b.WriteByte('"')
	for _, c := range s {
		switch short := strings.IndexRune("\"\\\n\r\t\b\f", c); {
		case short >= 0:
			b.WriteByte('\\')
			b.WriteByte(`"\nrtbf`[short])
		case c > 0xffff:
			high, low := utf16.EncodeRune(c)
			fmt.Fprintf(b, `\u%04x\u%04x`, high, low)
		case c < ' ' || c > '~' || strings.ContainsRune("<>&'", c):
			fmt.Fprintf(b, `\u%04x`, c)
		default:
			b.WriteRune(c)
		}
		checkBytes(b.Len())
	}
	b.WriteByte('"')
}
