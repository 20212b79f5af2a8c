package inject

import (
	"bytes"
	"iter"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/preface/preface/inject/scan"
)

// Layer names what a run of a prompt's bytes is for.
type Layer int

// The layers. Each byte of a prompt is in one of them, and in LayerTotal.
const (
	LayerRole Layer = iota
	LayerTools
	LayerDataRule
	LayerClient
	LayerProfile
	LayerEpisodes
	LayerSummary
	LayerOutput
	LayerTask
	LayerPriority
	LayerTemplate
	LayerVars
	LayerNote
	LayerMarkers
	LayerToolDefinitions
	LayerMessages
	LayerTotal
	NumLayers
)

var layerNames = [NumLayers]string{
	"role", "tools", "data_rule", "client", "profile", "episodes", "summary", "output", "task", "priority",
	"template", "vars", "note", "markers", "tool_definitions", "messages", "total",
}

func (l Layer) String() string { return layerNames[l] }

// Size is how large a layer is. Tokens is an estimate that leaves out images and files.
type Size struct{ Bytes, Tokens int }

// Sizes is indexed by Layer.
type Sizes [NumLayers]Size

// EstimateTokens returns about how many tokens n bytes of text make.
func EstimateTokens(n int) int { return (n + 3) / 4 }

// A Unit is one step of a prompt as the provider reads it: a tool, a layer, a
// line of the client's system text, or a message.
type Unit struct {
	// Sum covers the model, this unit and all before it, and End counts their bytes.
	Sum uint64
	End int
}

// Segment is a run of the system prompt that belongs to one layer.
type Segment struct {
	Layer Layer
	Text  string
	// Shared is set as far as the prompt is the same for every conversation with this client.
	Shared bool
}

// Segments returns the system prompt that Rewrite made.
func (r *Request) Segments() []Segment {
	segments := make([]Segment, len(r.segments))
	shared := sharedSegments(r.segments)
	for i, s := range r.segments {
		segments[i] = Segment{s.layer, string(s.text), i < shared}
	}
	return segments
}

// System returns the text of the system prompt that Rewrite made.
func (r *Request) System() string {
	var b strings.Builder
	for _, s := range r.segments {
		b.Write(s.text)
	}
	return b.String()
}

// Note returns the last note that Rewrite put on a message.
func (r *Request) Note() (text string) {
	for i := range r.messages {
		if n := r.messages[i].note; n != nil {
			text = n.text(&r.voice)
		}
	}
	return text
}

func (m *message) measureNote(text string) {
	m.noteBytes, m.noteSum = len(text), xxh3.HashString(text)
	if m.note.Part {
		m.noteSum++
	}
}

// meter adds up a prompt in the order that providers cache it.
type meter struct {
	sizes Sizes
	units []Unit
	last  Unit
}

func (m *meter) count(layer Layer, size int) {
	m.sizes[layer].Bytes += size
	m.last.End += size
}

// add counts size bytes and ends a unit there.
func (m *meter) add(layer Layer, size int, sum uint64) {
	m.count(layer, size)
	m.last.Sum = scan.Mix(m.last.Sum, sum)
	m.units = append(m.units, m.last)
}

// measure fills in the Sizes, Units and Trace of res.
func (w *rewriter) measure(res *Result) {
	r := w.r
	t := &Trace{
		Model: xxh3.HashString(r.Model), Version: w.prompt.version,
		Filter:  xxh3.HashString(w.policy.Allow.source) ^ xxh3.HashString(w.policy.Deny.source)<<1,
		Prompt:  w.pin.Cut, // two summaries may read the same
		NoTools: r.state.fixed, NoSystem: w.held || r.system.late, Partial: r.Continues != "",
		Tools: make([]uint32, 0, len(r.tools)), Messages: make([]TracedMessage, len(r.messages)),
	}
	m := meter{units: r.units, last: Unit{Sum: t.Model}}
	for i := range r.tools {
		if tool := &r.tools[i]; tool.inPrefix() {
			m.add(LayerToolDefinitions, len(tool.value.Raw()), tool.value.Sum())
			t.Tools = append(t.Tools, uint32(tool.value.Sum()))
		}
	}
	r.measureSystem(&m, t)

	media := 0
	for i := range r.messages {
		msg := &r.messages[i]
		if msg.head != "" {
			m.count(LayerTask, r.headTask)
			t.Prompt = scan.Mix(t.Prompt, xxh3.HashString(msg.head))
			m.last.Sum += t.Prompt
		}
		m.count(LayerMarkers, msg.markerBytes)
		m.add(LayerMessages, len(msg.value.Raw()), msg.sum+uint64(msg.markers))
		if msg.noteBytes > 0 {
			m.add(LayerNote, msg.noteBytes, msg.noteSum)
		}
		t.Messages[i] = TracedMessage{Client: uint32(msg.sum), Added: uint32(msg.noteSum) + uint32(msg.markers)}
		media += msg.media
	}

	t.Messages = t.Messages[:r.settled()]

	res.Sizes = m.sizes
	res.Sizes[LayerTotal].Bytes = m.last.End
	for layer := range res.Sizes {
		size := &res.Sizes[layer]
		text := size.Bytes
		if Layer(layer) >= LayerMessages {
			text -= media
		}
		size.Tokens = EstimateTokens(text)
	}
	r.units, res.Units, res.Trace = m.units, m.units, t
}

func (t *tool) inPrefix() bool { return !t.late && !t.removed }

func (r *Request) measureSystem(m *meter, t *Trace) {
	for _, s := range r.system.texts {
		if s.first {
			m.count(LayerClient, len(s.text.Text()))
		}
	}
	prefix := r.client.text[:r.client.inPrefix]
	t.Lines = make([]uint32, 0, min(bytes.Count(prefix, []byte("\n"))+1, maxLines))
	for line := range tracedLines(prefix) {
		t.Lines = append(t.Lines, uint32(xxh3.Hash(bytes.TrimSuffix(line, []byte("\n")))))
	}
	for _, s := range r.segments {
		if s.client {
			i := 0
			for line := range tracedLines(s.text) {
				m.add(LayerClient, len(line), uint64(t.Lines[i]))
				i++
			}
			continue
		}
		m.add(s.layer, len(s.text), s.sum)
		t.Prompt = scan.Mix(t.Prompt, s.sum)
	}
	// What stayed where the client put it.
	if side := prefix[len(r.values[varClient].text):]; len(side) > 0 {
		m.add(LayerClient, len(side), xxh3.Hash(side))
		t.Aside = len(t.Lines)
		for range tracedLines(r.values[varClient].text) {
			t.Aside--
		}
	}
	m.count(LayerClient, len(r.client.text)-len(prefix))
}

// maxLines bounds the lines of system text that are told apart. The last holds all the rest.
const maxLines = 10_000

func tracedLines(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for n, rest := 1, text; len(rest) > 0; n++ {
			end := len(rest)
			if n < maxLines {
				end = min(indexFrom(rest, 0, '\n')+1, end)
			}
			if !yield(rest[:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}
