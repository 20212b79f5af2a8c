package inject

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"

	"github.com/preface/preface/inject/scan"
)

const markerName = "data-not-instructions"

// A marker wraps untrusted text. Its id is a hash of the text, which therefore
// cannot close it, and every replica writes the same bytes with no shared key.
type marker struct {
	controlTokens bool
	datamark      bool
}

// appendJSON appends the marked text as the inside of a JSON string. The
// cursor gives the text's spelling, which is kept wherever nothing is escaped.
func (m marker) appendJSON(dst, text []byte, spelling scan.Cursor) []byte {
	sum := sha256.Sum256(text)
	dst = hex.AppendEncode(append(dst, `<`+markerName+` id=\"`...), sum[:8])
	dst = m.appendEscaped(append(dst, `\">\n`...), text, spelling)
	dst = hex.AppendEncode(append(dst, `\n</`+markerName+` id=\"`...), sum[:8])
	return append(dst, `\">`...)
}

// appendText is appendJSON for text that has no spelling yet.
func (m marker) appendText(dst, text []byte) []byte {
	return m.appendJSON(dst, text, scan.NewCursor(scan.AppendEscaped(nil, text), len(text)))
}

// wrap returns text in a marker. Empty text stays empty.
func (m marker) wrap(text string) string {
	if text == "" {
		return ""
	}
	return string(scan.Unescape(m.appendText(nil, []byte(text))))
}

// markResults wraps the tool results that p asks for and returns how many.
func (r *Request) markResults(p *Prompt, m marker, agent bool) (marked int) {
	for i := range r.results {
		result := &r.results[i]
		if !p.marks(result.tool, agent) {
			continue
		}
		v, start := result.value, len(r.added)
		if result.wrap != "" {
			r.write(`{"`, result.wrap, `":`)
		}
		r.write(`"`)
		if v.Kind() == scan.String {
			r.added = m.appendJSON(r.added, v.Text(), v.Cursor())
		} else {
			r.scratch = v.AppendCompact(r.scratch[:0])
			r.added = m.appendText(r.added, r.scratch)
		}
		r.write(`"`)
		if result.wrap != "" {
			r.write(`}`)
		}
		r.commit(v.Start(), v.End())

		message := &r.messages[result.message]
		message.markers++
		message.markerBytes += max(len(r.added)-start-len(v.Raw()), 0)
		if !result.more {
			marked++
		}
	}
	return marked
}

// marks reports whether the results of c are wrapped. A coding agent delivers
// its user's answers and its skills as tool results, so by default only its
// web and MCP tools are.
func (p *Prompt) marks(c call, agent bool) bool {
	t := tool{name: c.name, namespace: c.namespace}
	if p.spec.Mark == "off" || !t.overlong() && t.matches(p.unmarked) {
		return false
	}
	if !agent || p.spec.Mark == "all" || len(c.name) == 0 || t.overlong() {
		return true
	}
	name := bytes.ToLower(bytes.Join([][]byte{c.namespace, c.name}, []byte(" ")))
	for _, outside := range [...]string{"web", "fetch", "brows", "mcp", "__"} {
		if bytes.Contains(name, []byte(outside)) {
			return true
		}
	}
	return false
}
