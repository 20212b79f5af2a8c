package inject

import (
	"slices"

	"github.com/preface/preface/inject/scan"
)

const cacheControl = `"cache_control":{"type":"ephemeral"}`

// addsBreakpoints reports whether the request would go uncached without breakpoints from preface.
// The client's own markers always win: there may be only four, in order of lifetime.
func (w *rewriter) addsBreakpoints() bool {
	return w.policy.Cache && w.r.API.breakpoints && !w.r.clientMarks && !w.r.state.fixed
}

// planBreakpoints marks history for caching: at most three places, beside the system prompt's one.
func (w *rewriter) planBreakpoints() {
	r := w.r
	if !w.addsBreakpoints() || !r.HasHistory() {
		return
	}
	end := r.settled()
	if w.turn >= 0 {
		if n := r.messages[w.turn].note; n != nil && n.mayExpire() && !w.keeps(n, w.loopBound, 0) {
			w.markBefore(w.turn, 0)
			// A tool loop rereads its own steps many times before the note expires.
			w.markBefore(end, w.turn+1)
			end = 0
		}
	}
	w.markBefore(end, 0)
	if far := slices.IndexFunc(r.messages, func(m message) bool { return m.farBack }); far >= 0 {
		w.markBefore(far, 0)
	}
}

// markBefore marks the last message in [start, end) that can take a breakpoint.
func (w *rewriter) markBefore(end, start int) {
	r := w.r
	for i := end - 1; i >= start; i-- {
		m := &r.messages[i]
		if !m.takesBreakpoint() {
			continue
		}
		// A string must become a part to take one, and will be a string again next
		// time. That is the same content, but not worth a refusal of signed reasoning
		// if the message before will do. A client that sends only strings sends no reasoning.
		if m.content.Kind() == scan.String && i > start && (r.root.Get("thinking").IsSet() || r.holdsReasoning()) {
			if before := &r.messages[i-1]; before.hasParts() && before.takesBreakpoint() {
				m = before
			}
		}
		m.breakpoint = true
		return
	}
}

func (m *message) takesBreakpoint() bool {
	return m.role != aside && m.markable.Exists() && !m.markable.Get("cache_control").Exists()
}

func (r *Request) holdsReasoning() bool {
	for i := range r.messages {
		if r.messages[i].bound {
			return true
		}
	}
	return false
}
