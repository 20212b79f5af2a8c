package ledgertest

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/preface/preface/inject"
)

const (
	bindingBeta    = "thinking-binding-controls-2026-08-01"
	bindingRefusal = "thinking block is bound to a different conversation"
)

// fingerprint covers blocks, less their reasoning, which a client may leave out.
func fingerprint(blocks []block) string {
	h := sha256.New()
	for _, b := range blocks {
		if b.kind != "thinking" {
			fmt.Fprintln(h, b.message, b.text)
		}
	}
	return fmt.Sprintf("%x", h.Sum(nil)[:8])
}

// judge applies Anthropic's rules for blocks, signatures and breakpoints.
func (p *provider) judge(r *received, body object) (refusal, dropped string) {
	control := str(body, "thinking", "block_binding", "prefix_mismatch_behavior")
	if control != "" && (!strings.Contains(r.beta, bindingBeta) || str(body, "thinking", "type") == "disabled") {
		return "thinking.block_binding is not allowed here", ""
	}
	var ttls []string
	for i, b := range r.blocks {
		switch {
		case b.blank:
			return "a text block is blank", ""
		case b.kind == "tool_result" && r.blocks[i-1].message == b.message && r.blocks[i-1].kind != b.kind:
			return "tool results must come first", ""
		case b.kind != "thinking":
		case b.ttl != "":
			return "a thinking block cannot be marked", ""
		case b.signature == fingerprint(r.blocks[:i]):
		case control == "drop_block":
			dropped = "prefix_binding_mismatch"
		default:
			return fmt.Sprintf("messages.%d.content.0: %s", b.message, bindingRefusal), ""
		}
		if b.ttl != "" {
			ttls = append(ttls, b.ttl)
		}
	}
	if body["cache_control"] != nil && r.blocks[len(r.blocks)-1].ttl == "" {
		r.blocks[len(r.blocks)-1].ttl, ttls = "5m", append(ttls, "5m")
	}
	if len(ttls) > 4 {
		return "there may be at most 4 breakpoints", ""
	}
	if !slices.IsSorted(ttls) {
		return "a 1h breakpoint may not follow a 5m one", ""
	}
	p.useCache(r)
	return "", dropped
}

// useCache looks for an entry in the 20 places that end at each breakpoint, then writes one at each.
func (p *provider) useCache(r *received) {
	key := func(i int) string { return r.model + fingerprint(r.blocks[:i+1]) }
	for end, b := range r.blocks {
		for i := end; b.ttl != "" && i >= 0 && i > end-20; i-- {
			if r.blocks[i].kind != "thinking" && p.cache[key(i)] {
				r.cached = max(r.cached, i+1)
			}
		}
	}
	for i, b := range r.blocks {
		if b.ttl != "" {
			p.cache[key(i)] = true
		}
	}
}

// cachedMessages counts the messages that were read from the cache, whole.
func (r *received) cachedMessages() int {
	if r.cached == len(r.blocks) {
		return len(r.messages)
	}
	return max(r.blocks[r.cached].message, 0)
}

func TestTheStrictProviderRefusesWhatAnthropicDoes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "bypass: [{prefix: /v1}]")
	text := func(s, ttl string) object {
		return object{"type": "text", "text": s, "cache_control": object{"type": "ephemeral", "ttl": ttl}}
	}
	for want, content := range map[string][]any{
		"blank":        {object{"type": "text", "text": " "}},
		"come first":   {text("a", "5m"), object{"type": "tool_result", "tool_use_id": "c"}},
		"at most 4":    slices.Repeat([]any{text("a", "5m")}, 5),
		"may not foll": {text("a", "5m"), text("b", "1h")},
		bindingRefusal: {object{"type": "thinking", "signature": "another"}},
	} {
		c := w.client(inject.Anthropic, false)
		c.fields["messages"] = []any{object{"role": "user", "content": content}}
		if x := c.send(); x.status != http.StatusBadRequest || !strings.Contains(string(x.reply), want) {
			t.Errorf("got %d %s, want a 400 with %q", x.status, x.reply, want)
		}
	}
	for added, want := range map[int]int{19: 2, 20: 0} {
		c := w.client(inject.Anthropic, false)
		c.marks, c.system = true, w.unique("system")
		c.say("first")
		c.history = append(c.history, slices.Repeat([]message{{role: "user", text: "more"}}, added-2)...)
		if got := c.say("last").cached; got != want {
			t.Errorf("with %d more blocks, %d were cached, want %d", added, got, want)
		}
	}
}
