package inject

import (
	"bytes"
	"fmt"
	"slices"
)

// Cause says why a prompt does not extend the one before it.
type Cause string

// The client's causes, then preface's own.
const (
	CauseClientTools   Cause = "client_tools"
	CauseClientSystem  Cause = "client_system"
	CauseClientHistory Cause = "client_history"
	CauseModel         Cause = "model"
	CauseRequestValues Cause = "request_values"

	CauseExpiredExtra  Cause = "expired_extra"
	CausePromptVersion Cause = "prompt_version"
	CauseCompaction    Cause = "compaction"
	CauseForgotten     Cause = "forgotten"
	CauseLedgerMiss    Cause = "ledger_miss"
)

// Causes lists every Cause.
var Causes = []Cause{
	CauseClientTools, CauseClientSystem, CauseClientHistory, CauseModel, CauseRequestValues,
	CauseExpiredExtra, CausePromptVersion, CauseCompaction, CauseForgotten, CauseLedgerMiss,
}

// ClientEdit reports whether the provider would have seen the same change without preface.
func (c Cause) ClientEdit() bool {
	return c == CauseClientTools || c == CauseClientSystem || c == CauseClientHistory || c == CauseModel
}

// A Break is the first place where a prompt differs from the one before it. The zero value is none.
type Break struct {
	Cause Cause
	// At is "model", "tools[2]", "system", "system:7" or "messages[5]", and holds no prompt text.
	At string
	// Line is the line of the client's system text that At names, if it does.
	Line int
}

// Prefix is how a request stands to earlier ones. The zero value says nothing.
type Prefix struct {
	// Known is set if the request was examined, and Running if its conversation had begun.
	Known, Running bool
	Break
	// Bytes is the size of the prompt, and Stable how much of it repeats the start of an earlier one.
	Bytes, Stable int
}

// String returns the value of X-Preface-Prefix.
func (p Prefix) String() string {
	switch {
	case !p.Known:
		return ""
	case p.Cause != "":
		return "break; cause=" + string(p.Cause) + "; at=" + p.At
	case p.Running:
		return "stable"
	}
	return "new"
}

// A Trace is the hashes of a prompt as it was sent, to compare the next one with. It is immutable.
type Trace struct {
	Model   uint64
	Version string
	// Filter stands for the rules that removed tools, and Prompt for preface's part of the system prompt.
	Filter, Prompt uint64
	Tools, Lines   []uint32
	// Aside counts the last Lines that stayed in items of their own, which a continuation does not repeat.
	Aside    int
	Messages []TracedMessage
	// In a continuation, the provider holds the earlier messages and perhaps more.
	NoTools, NoSystem, Partial bool
}

// TracedMessage tells what the client sent from what preface added.
type TracedMessage struct{ Client, Added uint32 }

// Size returns about how many bytes of memory t takes.
func (t *Trace) Size() int { return 160 + 4*(cap(t.Tools)+cap(t.Lines)) + 8*cap(t.Messages) }

// Compare returns the first break between last and res. With no last trace, it
// returns a break that the rewrite itself knows it made.
func (r *Request) Compare(res *Result, last *Trace) Break {
	t := res.Trace
	if last == nil {
		if res.pinCause != "" {
			return Break{Cause: res.pinCause, At: "system"}
		}
		return r.changedNote()
	}
	if b := r.compareHead(res, last); b.Cause != "" {
		return b
	}
	if t.Partial || last.Partial {
		return r.changedNote()
	}
	for i, was := range last.Messages[:min(len(last.Messages), len(t.Messages))] {
		switch m := &r.messages[i]; {
		case was == t.Messages[i]:
		case was.Client != t.Messages[i].Client:
			return m.breakFor(CauseClientHistory)
		case res.pinCause == CauseForgotten && m.role == user:
			return m.breakFor(CauseForgotten)
		case m.cause != "":
			return m.breakFor(m.cause)
		case m.role == toolReply && t.Version != last.Version:
			return m.breakFor(CausePromptVersion)
		case m.role == toolReply, len(t.Messages) <= len(last.Messages) && r.isLastUser(i):
			// The second is a tool loop that went back to before its extra changed.
			return m.breakFor(CauseRequestValues)
		default:
			return m.breakFor(CauseLedgerMiss)
		}
	}
	return Break{}
}

func (r *Request) isLastUser(i int) bool {
	return !slices.ContainsFunc(r.messages[i+1:], func(m message) bool { return m.role == user })
}

// changedNote returns the first note that this rewrite changed.
func (r *Request) changedNote() Break {
	for i := range r.messages {
		if m := &r.messages[i]; m.changed {
			return m.breakFor(m.cause)
		}
	}
	return Break{}
}

func (m *message) breakFor(cause Cause) Break {
	return Break{Cause: cause, At: fmt.Sprintf("messages[%d]", m.index)}
}

func (r *Request) compareHead(res *Result, last *Trace) Break {
	t := res.Trace
	if t.Model != last.Model {
		return Break{Cause: CauseModel, At: "model"}
	}
	if i, differ := firstDifference(t.Tools, last.Tools); differ && !t.NoTools && !last.NoTools {
		b := Break{Cause: CauseClientTools, At: fmt.Sprintf("tools[%d]", r.toolIndex(i))}
		if t.Filter != last.Filter {
			b.Cause = CausePromptVersion
		}
		return b
	}
	if t.NoSystem || last.NoSystem {
		if res.pinCause == "" {
			return Break{}
		}
		return Break{Cause: res.pinCause, At: "system"}
	}
	lines, were := t.Lines, last.Lines
	if t.Partial || last.Partial {
		lines, were = lines[:len(lines)-t.Aside], were[:len(were)-last.Aside]
	}
	i, differ := firstDifference(lines, were)
	switch {
	case !differ && t.Prompt == last.Prompt:
		return Break{}
	case res.pinCause != "" && t.Prompt != last.Prompt:
		return Break{Cause: res.pinCause, At: "system"}
	case t.Version != last.Version:
		return Break{Cause: CausePromptVersion, At: "system"}
	case !differ:
		return Break{Cause: CauseRequestValues, At: "system"}
	}
	offset := 0
	for line := range bytes.Lines(r.client.text) {
		if i--; i < 0 {
			break
		}
		offset += len(line)
	}
	line := r.lineOf(offset)
	return Break{CauseClientSystem, fmt.Sprintf("system:%d", line), line}
}

func firstDifference(a, b []uint32) (i int, differ bool) {
	for i < len(a) && i < len(b) && a[i] == b[i] {
		i++
	}
	return i, i < len(a) || i < len(b)
}

// toolIndex turns a place among the tools in the prefix into one among the client's.
func (r *Request) toolIndex(inPrefix int) int {
	after := 0
	for i := range r.tools {
		if r.tools[i].inPrefix() {
			if inPrefix--; inPrefix < 0 {
				return i
			}
			after = i + 1
		}
	}
	return after
}
