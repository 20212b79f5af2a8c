package inject

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/preface/preface/inject/scan"
)

// A finder returns the next span of text, at or after from, that must be
// respelled, or len(text) twice. An empty span takes a backslash.
type finder func(text []byte, from int) (start, end int)

// appendEscaped appends text up to the last of the changes that make it safe in
// a marker, and leaves the rest in spelling. Agents edit files by exact match,
// so the changes are few and visible.
func (m marker) appendEscaped(dst, text []byte, spelling *scan.Cursor) []byte {
	type pending struct {
		find       finder
		start, end int
	}
	next := append(make([]pending, 0, 5), pending{find: findMarkerName}, pending{find: findTagCharacter})
	if m.controlTokens {
		next = append(next, pending{find: findAngleToken}, pending{find: findSquareToken})
	}
	if m.datamark {
		next = append(next, pending{find: findDatamark})
	}
	for i := range next {
		next[i].start, next[i].end = next[i].find(text, 0)
	}
	for at := 0; ; {
		p := &next[0]
		for i := range next {
			if next[i].start < p.start || next[i].start == p.start && next[i].end < p.end {
				p = &next[i]
			}
		}
		if p.start == len(text) {
			return dst
		}
		dst = append(dst, spelling.To(max(p.start, at))...)
		switch c, _ := utf8.DecodeRune(text[p.start:]); {
		case p.start == p.end:
			dst = append(dst, `\\`...)
		case p.start < at:
		case isTag(c):
			dst = fmt.Appendf(dst, `\\u{%X}`, c)
			spelling.To(p.end)
		case c == ' ':
			dst = append(dst, datamark...)
			spelling.To(p.end)
		default:
			dst = append(append(dst, datamark...), spelling.To(p.end)...)
		}
		at = max(at, p.end)
		p.start, p.end = p.find(text, max(p.end, p.start+1))
	}
}

// indexFrom returns the index of the next c, or len(text).
func indexFrom(text []byte, from int, c byte) int {
	if from < len(text) {
		if i := bytes.IndexByte(text[from:], c); i >= 0 {
			return from + i
		}
	}
	return len(text)
}

// nameSamples has a slot set for each run of eight bytes in the marker's name.
var nameSamples = func() (set [1 << 12]bool) {
	for i := range len(markerName) - 7 {
		set[sampleSlot([]byte(markerName[i:]))] = true
	}
	return set
}()

func sampleSlot(text []byte) uint64 {
	return (binary.LittleEndian.Uint64(text) | 0x2020202020202020) * 0x9e3779b97f4a7c15 >> 52
}

// nextSample skips, from i on, the runs of four samples that have none inside the marker's name.
func nextSample(text []byte, i int) int {
	for ; i+4*sampleStep <= len(text); i += 4 * sampleStep {
		run := (*[4 * sampleStep]byte)(text[i:])
		if nameSamples[sampleSlot(run[:])] || nameSamples[sampleSlot(run[sampleStep:])] ||
			nameSamples[sampleSlot(run[2*sampleStep:])] || nameSamples[sampleSlot(run[3*sampleStep:])] {
			break
		}
	}
	return i
}

// sampleStep is just short enough that eight bytes of any name are seen.
const sampleStep = len(markerName) - 7

// findMarkerName finds the first hyphen of the marker's own name, in any case.
func findMarkerName(text []byte, from int) (start, end int) {
	const hyphen = len("data")
	for run := from; run < len(text); run += 4 * sampleStep {
		run = nextSample(text, run)
		near := text[:min(run+4*sampleStep, len(text))]
		for i := indexFrom(near, max(run-sampleStep, from, hyphen), '-'); i < len(near); i = indexFrom(near, i+1, '-') {
			if name := text[i-hyphen:]; len(name) >= len(markerName) && bytes.EqualFold(name[:len(markerName)], []byte(markerName)) {
				return i, i
			}
		}
	}
	return len(text), len(text)
}

// isTag reports whether c is a Unicode tag character: invisible to people, but read by models.
func isTag(c rune) bool { return c >= 0xE0000 && c <= 0xE007F }

// flags are the emoji that Unicode recommends which are made of tag characters.
// Any other run of tags after a black flag would be a way to hide text.
var flags = [...][]byte{flag("gbeng"), flag("gbsct"), flag("gbwls")}

func flag(region string) []byte {
	return []byte("\U0001F3F4" + strings.Map(func(c rune) rune { return 0xE0000 + c }, region+"\x7f"))
}

func findTagCharacter(text []byte, from int) (start, end int) {
	const lead, size = 0xF3, 4 // in UTF-8
	for i := indexFrom(text, from, lead); i < len(text); i = indexFrom(text, i+1, lead) {
		if c, _ := utf8.DecodeRune(text[i:]); !isTag(c) {
			continue
		}
		if i < size || !slices.ContainsFunc(flags[:], func(f []byte) bool { return bytes.HasPrefix(text[i-size:], f) }) {
			return i, i + size
		}
		i += len(flags[0]) - size - 1
	}
	return len(text), len(text)
}

// maxToken is longer than any control token's name.
const maxToken = 48

var bars = [...][]byte{[]byte("|"), []byte("｜")}

// findAngleToken finds the inside of a chat template's control token, such as
// <|im_start|>, <turn|>, <｜User｜> or </think>. Servers for open-weight models
// would read one as a change of speaker.
func findAngleToken(text []byte, from int) (start, end int) {
	return findToken(text, from, '<', '>', func(name []byte) bool {
		for _, bar := range bars {
			if bytes.HasPrefix(name, bar) || bytes.HasSuffix(name, bar) {
				return len(bytes.Trim(name, "|｜")) > 0
			}
		}
		switch string(bytes.TrimPrefix(name, []byte("/"))) {
		case "think", "tool_call", "tool_response", "start_of_turn", "end_of_turn", "start_of_image", "end_of_image", "s", "bos", "eos", "SYS":
			return true
		}
		return false
	})
}

// findSquareToken does the same for Mistral's tokens, such as [INST].
func findSquareToken(text []byte, from int) (start, end int) {
	return findToken(text, from, '[', ']', func(name []byte) bool {
		switch string(bytes.TrimPrefix(name, []byte("/"))) {
		case "INST", "SYSTEM_PROMPT", "TOOL_RESULTS", "TOOL_CONTENT", "AVAILABLE_TOOLS", "THINK", "TOOL_CALLS", "CALL_ID", "ARGS", "IMG":
			return true
		}
		return false
	})
}

func findToken(text []byte, from int, open, close byte, isToken func(name []byte) bool) (start, end int) {
	for i := indexFrom(text, from, open) + 1; i < len(text); i = indexFrom(text, i, open) + 1 {
		j, limit := i, min(i+maxToken, len(text)-1)
		for j < limit && text[j] != close && text[j] != open && text[j] > ' ' {
			j++
		}
		if text[j] == close && isToken(text[i:j]) {
			return i, i
		}
	}
	return len(text), len(text)
}

// datamark is rare in real text.
const datamark = "ˆ"

// findDatamark finds a space to replace or, in writing that has none, every eighth character to put the mark before.
func findDatamark(text []byte, from int) (start, end int) {
	for i, run := from, 0; i < len(text); {
		c, size := utf8.DecodeRune(text[i:])
		if size == 3 {
			run++
		}
		if c == ' ' || run == 8 {
			return i, i + size
		}
		i += size
	}
	return len(text), len(text)
}

func isWordByte(c byte) bool { return c == '_' || c-'0' < 10 || c|0x20-'a' < 26 }

// hostedDomains are APIs that take control tokens in a message as plain text.
var hostedDomains = []string{
	"api.openai.com", "chatgpt.com", "openai.azure.com", "api.anthropic.com", "generativelanguage.googleapis.com",
}

// IsHosted reports whether host is an API known not to parse chat-template control tokens.
func IsHosted(host string) bool {
	host = "." + strings.TrimSuffix(strings.ToLower(host), ".")
	return slices.ContainsFunc(hostedDomains, func(domain string) bool { return strings.HasSuffix(host, "."+domain) })
}
