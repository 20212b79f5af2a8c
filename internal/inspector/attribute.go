package inspector

import (
	"regexp"
	"slices"
	"strings"

	"github.com/preface/preface/inject"
	"github.com/preface/preface/proxy/rewrite"
)

// A block is a tool definition, the system prompt or a message, divided among the layers.
type block struct {
	Name string `json:"name"`
	Runs []run  `json:"runs"`

	// rest is the text that no run has yet, and own the layer of the client's part of it.
	rest string
	own  inject.Layer
}

type run struct {
	Layer  string `json:"layer"`
	Text   string `json:"text"`
	Tokens int    `json:"tokens"`
	// Shared is set as far as the system prompt is the same in every conversation.
	Shared bool `json:"shared,omitempty"`

	size int // as the metrics count it, which Text's own space may not match
}

// take makes a run of the next n bytes, unless they are only the space between runs.
func (b *block) take(n int, layer inject.Layer) { b.takeAs(n, run{Layer: layer.String(), size: n}) }

func (b *block) takeAs(n int, r run) {
	r.Text, b.rest = b.rest[:n], b.rest[n:]
	last := len(b.Runs) - 1
	switch {
	case last >= 0 && b.Runs[last].Layer == r.Layer && b.Runs[last].Shared == r.Shared:
		b.Runs[last].size += r.size
		fallthrough
	case last >= 0 && strings.TrimSpace(r.Text) == "":
		b.Runs[last].Text += r.Text
	case n > 0:
		b.Runs, last = append(b.Runs, r), last+1
	default:
		return
	}
	b.Runs[last].Tokens = inject.EstimateTokens(b.Runs[last].size)
}

// takeSegments finds the system prompt's layers. It goes line by line, since a
// prompt that is sent in parts reads with other space between them.
func (b *block) takeSegments(segments []inject.Segment) {
	for _, s := range segments {
		end := 0
		for line := range strings.Lines(s.Text) {
			line = strings.TrimSpace(line)
			at := strings.Index(b.rest[end:], line)
			if at < 0 {
				break
			}
			if end == 0 && line != "" {
				b.takeAs(at, run{Layer: b.own.String(), Shared: s.Shared})
				at = 0
			}
			end += at + len(line)
		}
		b.takeAs(end, run{Layer: s.Layer.String(), Shared: s.Shared, size: len(s.Text)})
	}
}

// Marked text cannot hold the marker's name, so every match is preface's own.
var markerEnd = regexp.MustCompile(`</?data-not-instructions id="[0-9a-f]{16}">`)

func (b *block) takeMarkers() {
	taken := 0
	for _, end := range markerEnd.FindAllStringIndex(b.rest, -1) {
		b.take(end[0]-taken, b.own)
		b.take(end[1]-end[0], inject.LayerMarkers)
		taken = end[1]
	}
}

// attribute reads the body that would be sent, and says which layer each part of it is from.
func attribute(in *rewrite.Incoming, p *rewrite.Preview) ([]block, error) {
	_, sent, err := transcript(in.Endpoint, p.Body)
	if err != nil {
		return nil, err
	}
	given := map[inject.Block]bool{}
	if in.Body != nil {
		_, blocks, err := transcript(in.Endpoint, in.Body)
		if err != nil {
			return nil, err
		}
		for _, b := range blocks {
			given[b] = true
		}
	}

	opening, turn := -1, -1
	for n, b := range sent {
		if b.Layer == inject.LayerMessages && b.Name == "user" {
			if turn = n; opening < 0 {
				opening = n
			}
		}
	}
	// Where a request may have no system prompt, the prompt heads the first user message.
	system := slices.IndexFunc(sent, func(b inject.Block) bool { return b.Layer == inject.LayerClient })
	if system < 0 {
		system = opening
	}
	// So does the part of the task that is not in the system prompt.
	headTask := p.Sizes[inject.LayerTask].Bytes
	for _, s := range p.Segments {
		if s.Layer == inject.LayerTask {
			headTask -= len(s.Text)
		}
	}

	blocks := make([]block, len(sent))
	for n, s := range sent {
		b := &blocks[n]
		*b = block{Name: title(s), Runs: []run{}, rest: s.Text, own: s.Layer}
		if n == system {
			b.takeSegments(p.Segments)
		}
		if n == opening && headTask > 0 {
			space := len(b.rest) - len(strings.TrimLeft(b.rest, "\n"))
			b.take(min(space+headTask, len(b.rest)), inject.LayerTask)
		}
		if at := strings.LastIndex(b.rest, p.Note); n == turn && p.Note != "" && at >= 0 {
			b.take(at, b.own)
			b.take(len(p.Note), inject.LayerNote)
		}
		if s.Name == "tool" && !given[s] {
			b.takeMarkers()
		}
		b.take(len(b.rest), b.own)
	}
	return blocks, nil
}
