package inject

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/preface/preface/inject/scan"
)

// A Cut is the start of a user turn. A summary may stand for all that is before it.
type Cut struct {
	// Key covers the content of every message before the cut.
	Key Chain
	// at indexes Request.messages, and anchor is that message's.
	at     int
	anchor uint64
}

// A Compaction replaces the messages before a Cut with their summary.
type Compaction struct {
	Cut
	Summary string
}

const (
	// minStep is the fewest turns that one compaction removes. Each costs the whole cached prefix.
	minStep = 4
	// maxCuts bounds how far back a summary that came late is looked for.
	maxCuts = 4
)

// Cuts returns the places, oldest first, that are worth having a summary for
// when the last keep turns must stay. Those in ready may be used now, and next,
// if there is one, from the next user turn. They lie on a fixed grid, so every
// replica picks the same. Call it after Replies and before Rewrite.
func (r *Request) Cuts(h *History, p *Prompt, keep int) (ready []Cut, next *Cut) {
	keep, step := max(keep, 1), max(keep, minStep)
	if len(r.replies) < step || r.Continues != "" || r.endsInReply || !p.places(varSummary) {
		return nil, nil
	}
	_, from := r.summarised(h)
	starts, beyond := r.turnStarts()
	for turn := step; turn <= len(starts)-keep; turn += step {
		if cut := starts[turn]; cut.at > max(from, beyond) {
			if next = &cut; turn < len(starts)-keep && h.Pin != nil && !h.Borrowed {
				ready = append(ready, cut)
			}
		}
	}
	return ready[max(len(ready)-maxCuts, 0):], next
}

// turnStarts returns the start of each user turn that parts no result from its
// call. A cut must lie beyond the last signed reasoning, which it would unbind.
func (r *Request) turnStarts() (starts []Cut, beyond int) {
	var replies uint64 // a chain leaves out the arguments of calls, which a summary may quote
	var last *message
	for i := range r.messages {
		m := &r.messages[i]
		if r.mustStay(m) {
			return nil, 0
		}
		if m.bound {
			beyond = i
		}
		for len(starts) > 0 && m.answers > 0 && m.answers <= r.messages[starts[len(starts)-1].at].calls {
			starts = starts[:len(starts)-1]
		}
		switch {
		case m.role == aside:
			continue
		case m.role == assistant:
			replies = scan.Mix(replies, m.sum)
		case m.role != user:
		case len(starts) == 0:
			starts = append(starts, Cut{at: i})
		case last.role == assistant:
			starts = append(starts, Cut{r.chainBefore(m).then(replies), i, m.anchor()})
		}
		last = m
	}
	return starts, beyond
}

func (r *Request) chainBefore(m *message) Chain { return r.replies[m.repliesBefore-1] }

// mustStay reports whether m rules out compaction: its content is the provider's
// to know, later turns need what it defines, or it may not open a conversation.
func (r *Request) mustStay(m *message) bool {
	kind := m.value.Get("type")
	return m.reference.IsSet() || m.role == otherItem && m.bound ||
		m.role == aside && (r.API == Anthropic || kind.Is("additional_tools") || kind.Is("tool_search_output"))
}

// cutAt returns the index of the user message with the given anchor, or -1.
func (r *Request) cutAt(anchor uint64) int {
	if anchor != 0 {
		for i := range r.messages {
			if m := &r.messages[i]; m.role == user && m.anchor() == anchor {
				return i
			}
		}
	}
	return -1
}

// summarised returns the summary that the conversation has, and how many messages it stands for.
func (r *Request) summarised(h *History) (summary string, messages int) {
	if h.Pin != nil && !h.Borrowed {
		if at := r.cutAt(h.Pin.Cut); at > 0 {
			return h.Pin.Digest, at
		}
	}
	return "", 0
}

// The most bytes of one message, and of one tool's arguments or result, that a summariser reads.
const maxSaid, maxToolText = 16 << 10, 2 << 10

// argumentPaths find the arguments of an item's tool calls, in each API.
var argumentPaths = []string{
	"tool_calls.#.function.arguments", "function_call.arguments", "arguments", "input", "action",
	"content.#.input", "parts.#.functionCall.args", "parts.#.function_call.args",
}

// Material returns what a summary for cut is written from: the summary before
// it, which is base unless that is nil, and each message since, as the client sent it.
func (r *Request) Material(h *History, base *Compaction, cut *Cut) (earlier string, said []string) {
	earlier, from := r.summarised(h)
	if base != nil {
		earlier, from = base.Summary, base.at
	}
	add := func(who, text string, limit int) {
		if len(text) > limit {
			text = strings.ToValidUTF8(text[:limit/2]+" […] "+text[len(text)-limit/2:], "")
		}
		if text != "" {
			said = append(said, who+": "+text)
		}
	}
	results := r.results
	for i := from; i < cut.at; i++ {
		m := &r.messages[i]
		for ; len(results) > 0 && results[0].message <= i; results = results[1:] {
			if result := results[0]; result.message == i {
				add(fmt.Sprintf("Result of %.64s", result.tool.name), controlText(result.value), maxToolText)
			}
		}
		switch {
		case m.role == user, m.role == toolReply && (r.API == Anthropic || r.API == Gemini):
			add("User", m.text(), maxSaid)
		case m.role == assistant:
			add("Assistant", Visible([]byte(m.text())), maxSaid)
			add("Assistant calls", r.describeCalls(i), maxToolText)
		}
	}
	return earlier, said
}

func (r *Request) describeCalls(i int) string {
	m, from := &r.messages[i], 0
	if i > 0 {
		from = r.messages[i-1].calls
	}
	if from == m.calls {
		return ""
	}
	var words []string
	for _, c := range r.calls[from:m.calls] {
		words = append(words, string(c.name[:min(len(c.name), maxName)]))
	}
	for _, found := range gjson.GetManyBytes(m.value.Raw(), argumentPaths...) {
		for _, arguments := range found.Array() {
			words = append(words, arguments.String())
		}
	}
	return strings.Join(words, " ")
}

// Mark wraps text as data, for a model that preface itself asks.
func Mark(text string) string { return marker{controlTokens: true}.wrap(text) }

// settleSummary gives the pin a new summary, or takes away one that no longer applies.
func (w *rewriter) settleSummary() {
	pin, h, v := w.pin, w.history, w.values
	switch c := v.Compaction; {
	case c != nil && w.prompt.places(varSummary):
		// The notes that told of a task or a profile go with their messages.
		pin.Digest, pin.Cut, pin.Task, w.pinCause = c.Summary, c.anchor, pin.Told, CauseCompaction
		if v.Looked {
			w.pinProfile()
		}
	case pin.Cut == 0:
	case h.Borrowed, !h.Continued && (w.r.cutAt(pin.Cut) < 0 || !w.prompt.places(varSummary)):
		pin.Digest, pin.Cut = "", 0
	}
}

// dropBefore removes the messages before the one with the given anchor, except system messages.
func (r *Request) dropBefore(anchor uint64) {
	at := r.cutAt(anchor)
	if at <= 0 {
		return
	}
	kept := 0
	for i := range at {
		if m := &r.messages[i]; m.role == aside && speaker(m.value) == aside {
			r.messages[kept] = *m
			kept++
		} else {
			r.remove(m.value)
		}
	}
	r.messages = slices.Delete(r.messages, kept, at)
	r.results = slices.DeleteFunc(r.results, func(x result) bool { return x.message < at })
	for i := range r.results {
		r.results[i].message -= at - kept
	}
}
