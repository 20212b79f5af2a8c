package inject

import (
	"bytes"
	"encoding/hex"
	"slices"

	"github.com/preface/preface/inject/scan"
)

const markerName = "data-not-instructions"

// A marker wraps untrusted text. Its id is a hash of the text, which therefore
// cannot close it, and every replica writes the same bytes with no shared key.
type marker struct {
	controlTokens bool
	datamark      bool
}

// appendOpener and appendCloser append a marker's two ends, as the inside of a JSON string.
func appendOpener(dst []byte, id *markerID) []byte {
	return append(hex.AppendEncode(append(dst, `<`+markerName+` id=\"`...), id[:]), `\">\n`...)
}

func appendCloser(dst []byte, id *markerID) []byte {
	return append(hex.AppendEncode(append(dst, `\n</`+markerName+` id=\"`...), id[:]), `\">`...)
}

// appendText appends marked text that has no spelling yet, as the inside of a JSON string.
func (m marker) appendText(dst, text []byte) []byte {
	var id markerID
	var d digester
	d.add(text, &id)
	d.flush()
	spelling := scan.NewCursor(scan.AppendEscaped(nil, text), len(text))
	dst = m.appendEscaped(appendOpener(dst, &id), text, &spelling)
	return appendCloser(append(dst, spelling.To(len(text))...), &id)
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
	r.results = slices.DeleteFunc(r.results, func(result result) bool { return !p.marks(result.tool, agent) })
	for i := range r.results {
		if result := &r.results[i]; result.value.Kind() == scan.String {
			r.digester.add(result.value.Text(), &result.id)
		}
	}
	r.digester.flush()

	for i := range r.results {
		result, start := &r.results[i], len(r.added)
		replaced := 0
		if result.value.Kind() == scan.String {
			replaced = r.markString(result, m)
		} else {
			replaced = r.markJSON(result, m)
		}
		message := &r.messages[result.message]
		message.markers++
		message.markerBytes += max(len(r.added)-start-replaced, 0)
		if !result.more {
			marked++
		}
	}
	return marked
}

// markString returns how many of the client's bytes it replaced: none, unless some needed an escape.
func (r *Request) markString(result *result, m marker) (replaced int) {
	v := result.value
	start, end, spelling := v.Start()+1, v.End()-1, v.Cursor()
	r.added = m.appendEscaped(appendOpener(r.added, &result.id), v.Text(), &spelling)
	replaced = end - start - len(spelling.To(len(v.Text())))
	r.commit(start, start+replaced)
	r.added = appendCloser(r.added, &result.id)
	r.commit(end, end)
	return replaced
}

// markJSON turns a result that is not text into a marked string of its JSON.
func (r *Request) markJSON(result *result, m marker) (replaced int) {
	v, open, close := result.value, `"`, `"`
	if result.wrap != "" {
		open, close = `{"`+result.wrap+`":"`, `"}`
	}
	r.write(open)
	r.scratch = v.AppendCompact(r.scratch[:0])
	r.added = m.appendText(r.added, r.scratch)
	r.replace(v, close)
	return len(v.Raw())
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
	return c.reachesOut
}

// reachesOut reads a script, from which Codex's newer models call their tools.
func reachesOut(script []byte) bool {
	return bytes.Contains(script, []byte("mcp_")) || bytes.Contains(script, []byte("tools.web"))
}
