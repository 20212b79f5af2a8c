package inject

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/preface/preface/inject/reply"
	"github.com/preface/preface/inject/scan"
)

// A Pin is what a conversation's system prompt was rendered from.
type Pin struct {
	Version string `json:"version"`
	// Task is the one that the opening request asked for, and Told the one that
	// the model was last told of. Empty means the version's own.
	Task string `json:"task,omitzero"`
	Told string `json:"told,omitzero"`

	Profile     string `json:"profile,omitzero"`
	ProfileKeys Keys   `json:"profile_keys,omitzero"`
	Episodes    string `json:"episodes,omitzero"`
	EpisodeKeys Keys   `json:"episode_keys,omitzero"`
	// Summary is the request's own. Digest is a model's, of the messages before the one whose anchor is Cut.
	Summary string            `json:"summary,omitzero"`
	Digest  string            `json:"written_summary,omitzero"`
	Cut     uint64            `json:"cut,omitzero,string"`
	Vars    map[string]string `json:"vars,omitzero"`
	// Opened is the Unix microsecond at which a user's conversation began.
	Opened int64 `json:"opened,omitzero"`
	// Erasures is the History's, as of the last that was reported.
	Erasures int `json:"erasures,omitzero"`
	// Parts is set if the client's system text came as parts, and Split if the
	// shared part of the prompt ends a part, for a cache breakpoint.
	Parts bool `json:"parts,omitzero"`
	Split bool `json:"split,omitzero"`
	// HeadPart is set if text ahead of the first user message is a part of its own.
	HeadPart bool `json:"head_part,omitzero"`
	// Drop is set once the provider has been asked to drop reasoning that no longer matches.
	Drop bool `json:"drop,omitzero"`
}

// Equal reports whether two pins, either of which may be nil, are the same.
func (p *Pin) Equal(q *Pin) bool {
	if p == nil || q == nil {
		return p == q
	}
	return p.Version == q.Version && p.Task == q.Task && p.Told == q.Told && p.Profile == q.Profile &&
		p.Episodes == q.Episodes && p.Summary == q.Summary && maps.Equal(p.Vars, q.Vars) &&
		p.ProfileKeys == q.ProfileKeys && p.EpisodeKeys == q.EpisodeKeys && p.Digest == q.Digest && p.Cut == q.Cut &&
		p.Opened == q.Opened && p.Erasures == q.Erasures &&
		p.Parts == q.Parts && p.Split == q.Split && p.HeadPart == q.HeadPart && p.Drop == q.Drop
}

// An Entry is what one request added to its conversation.
type Entry struct {
	// Pin is set if the request made or changed it.
	Pin *Pin `json:"pin,omitzero"`
	// Notes replace earlier ones on the same messages.
	Notes []Note `json:"notes,omitempty"`
}

// Empty reports whether the entry adds nothing.
func (e *Entry) Empty() bool { return e.Pin == nil && len(e.Notes) == 0 }

// History is what the ledger knows of a request's conversation. The zero value knows nothing.
type History struct {
	// Entries has, for each of the request's Replies, the entry of the request that got it. It may be nil.
	Entries []Entry
	// Relayed counts the Replies up to the last that preface is known to have relayed.
	Relayed int
	// Pin is the latest, and Prompt its version, unless that is lost.
	Pin    *Pin
	Prompt *Prompt
	// Borrowed is set if Pin was found by the conversation's id and not by its content.
	Borrowed bool
	// Continued is set if preface relayed what the request continues, and Stored if the provider holds its prompt.
	Continued, Stored bool
	// Idle is the time since the conversation's last reply.
	Idle time.Duration
	// RolledOut is set if a turn that this request goes back on had the current version.
	RolledOut bool
	// Unrecorded is set if there is no Pin because the last reply could not be recorded.
	// Its request most likely had no memory, so memory in the system prompt would break the prefix.
	Unrecorded bool
	// Erasures counts the times that something was erased from Entries.
	Erasures int
	// Seen covers the notes that the provider holds.
	Seen Seen
}

// A Chain identifies a conversation up to some message, by content alone. It
// ignores system text, spelling, cache markers, and all of a reply but its
// trimmed text and its calls.
type Chain [16]byte

func (c Chain) then(sum uint64) Chain {
	var b [24]byte
	copy(b[:], c[:])
	binary.LittleEndian.PutUint64(b[16:], sum)
	return xxh3.Hash128(b[:]).Bytes()
}

// ChainOf returns a Chain that stands for a name, such as a provider's id, and for no content.
func ChainOf(kind, name string) Chain { return xxh3.HashString128(kind + "\x00" + name).Bytes() }

// Replies returns the chain at the end of each reply in the request, oldest
// first. The conversation starts from start, which is zero unless it continues
// one that the provider holds. Call it once, before Rewrite.
func (r *Request) Replies(start Chain) []Chain {
	chain, calls := start, 0
	open := &r.lastReply
	for i := range r.messages {
		m := &r.messages[i]
		switch m.role {
		case aside:
		case assistant:
			if !r.endsInReply {
				*open, r.endsInReply = openReply{before: chain, text: open.text[:0]}, true
			}
			for part := range m.content.Items() {
				open.text = append(open.text, textOf(part).Text()...)
			}
			for _, c := range r.calls[calls:m.calls] {
				open.calls = sumCall(open.calls, xxh3.Hash(c.id), xxh3.Hash(c.name))
			}
			if open.reference == 0 && m.reference.IsSet() {
				open.reference = xxh3.Hash(m.reference.Text())
			}
		default:
			if r.endsInReply {
				chain = r.closeReply()
			}
			chain, r.endsInReply = chain.then(m.sum), false
			m.chain, m.repliesBefore = chain, len(r.replies)
		}
		calls = m.calls
	}
	if r.chain = chain; r.endsInReply {
		r.closeReply()
	}
	return r.replies
}

func (r *Request) closeReply() Chain {
	r.replies = append(r.replies, r.lastReply.chain())
	return r.replies[len(r.replies)-1]
}

// HasHistory reports whether the request comes after a model's reply. A greeting
// ahead of the first message and a prefill after the last are the client's own,
// and a conversation that the provider keeps by name may still be empty.
func (r *Request) HasHistory() bool {
	n := len(r.replies)
	if r.endsInReply {
		n--
	}
	if n > 0 && r.messages[0].role == assistant {
		n--
	}
	return n > 0 || r.Continues != "" && !r.state.named
}

// Opening returns a sum of the first user message.
func (r *Request) Opening() uint64 {
	for i := range r.messages {
		if r.messages[i].role == user {
			return r.messages[i].sum
		}
	}
	return 0
}

// settled counts the messages ahead of a reply that the request ends in, which the model will extend.
func (r *Request) settled() int {
	n := len(r.messages)
	for r.endsInReply && n > 0 && (r.messages[n-1].role == assistant || r.messages[n-1].role == aside) {
		n--
	}
	return n
}

// LastReply returns the chains before and after the newest reply in the request. Call Replies first.
func (r *Request) LastReply() (before, after Chain, ok bool) {
	if len(r.replies) == 0 {
		return before, after, false
	}
	return r.lastReply.before, r.replies[len(r.replies)-1], true
}

// An openReply gathers a reply from the consecutive items that it came in.
type openReply struct {
	before Chain
	text   []byte
	calls  uint64
	// reference is the sum of an item's id, where the client sends that in place of the item.
	reference uint64
}

func sumCall(calls, id, name uint64) uint64 { return scan.Mix(scan.Mix(calls, id), name) }

func (o *openReply) chain() Chain {
	if o.reference != 0 {
		return o.before.then(o.reference)
	}
	return o.before.then(scan.Mix(xxh3.Hash(withoutReasoning(o.text)), o.calls))
}

// withoutReasoning drops the reasoning that some servers and clients keep in a reply's text.
func withoutReasoning(text []byte) []byte {
	if _, answer, ok := bytes.Cut(text, []byte("</think>")); ok {
		text = answer
	} else if bytes.HasPrefix(bytes.TrimSpace(text), []byte(`<details type="reasoning"`)) {
		_, text, _ = bytes.Cut(text, []byte("</details>"))
	}
	return bytes.TrimSpace(text)
}

// A Turn is what the ledger needs of a request once its reply comes. It outlives the Request.
type Turn struct {
	Entry
	// Current is the pin in effect, and Prompt its version.
	Current *Pin
	Prompt  *Prompt
	// Kept is set if a later request may continue this one by the reply's id,
	// Named if it will use Continues instead, and Stored if the provider will then hold the prompt.
	Kept, Named, Stored bool
	Continues           string
	// Seen is for such a request, in a user's conversation.
	Seen Seen

	// reply holds the start of the reply if the request ended with that.
	reply openReply
	// pin is what Current points to.
	pin Pin
}

// Before returns the conversation's chain without the reply.
func (t *Turn) Before() Chain { return t.reply.before }

// maxReferences bounds the items of one reply that it is filed under. A client
// may leave out the first few, such as reasoning and the provider's own tool calls.
const maxReferences = 4

// AppendAfter appends the chains that the client's next request may have, given this
// reply. The first is that of a client that sends back all it has.
func (t *Turn) AppendAfter(chains []Chain, c *reply.Choice) []Chain {
	chains = append(chains, t.reply.with(c))
	if alone := (openReply{before: t.reply.before}); len(t.reply.text) > 0 {
		// Some servers repeat a prefill in the reply, and some clients drop it.
		chains = append(chains, alone.with(c))
	}
	if t.Kept || t.Named {
		for _, id := range c.Items[:min(len(c.Items), maxReferences)] {
			chains = append(chains, t.reply.before.then(xxh3.HashString(id)))
		}
	}
	return chains
}

// with returns the chain of the reply once c has ended it.
func (o openReply) with(c *reply.Choice) Chain {
	if len(o.text) == 0 {
		o.text = c.Text
	} else {
		o.text = slices.Concat(o.text, c.Text)
	}
	for _, call := range c.Calls {
		o.calls = sumCall(o.calls, xxh3.HashString(call.ID), xxh3.HashString(call.Name))
	}
	return o.chain()
}
