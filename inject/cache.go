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
	if !w.addsBreakpoints() || len(r.replies) == 0 {
		return
	}
	end := len(r.messages)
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
	// A string must become a part to take one, and will be a string again next
	// time. That is the same content, but not worth a refusal of signed reasoning.
	keepStrings := w.r.holdsReasoning() || w.r.root.Get("thinking").IsSet()
	for i := end - 1; i >= start; i-- {
		m := &w.r.messages[i]
		isString := m.content.Kind() == scan.String
		if m.role != aside && m.markable.Exists() && !m.markable.Get("cache_control").Exists() && (!isString || !keepStrings) {
			m.breakpoint = true
			return
		}
	}
}

func (r *Request) holdsReasoning() bool {
	for i := range r.messages {
		if r.messages[i].bound {
			return true
		}
	}
	return false
}
