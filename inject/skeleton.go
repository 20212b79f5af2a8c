package inject

import (
	"crypto/rand"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/preface/preface/inject/jinja"
)

// A skeleton is a rendering with holes where the plain variables go. One
// serves every request with the same layers present, and its holes say which
// layer each byte belongs to.
type skeleton []bone

// A bone is literal text or a hole.
type bone struct {
	variable int // or noVariable
	literal  value
	layer    Layer
}

const noVariable = -1

// hole surrounds a variable's number in a rendering. It is secret, so that no value can imitate it.
var hole = "\x00" + rand.Text() + "\x00"

// A segment is a run of the system prompt that belongs to one layer.
type segment struct {
	*value
	layer Layer
	// client is set for the client's own text.
	client bool
}

// maxSkeletonBytes bounds a cache that templates which filter request text would otherwise grow.
const maxSkeletonBytes = 4 << 20

type skeletonCache struct {
	mu    sync.RWMutex
	byKey map[string]skeleton
	bytes int
}

// appendSegments appends the system prompt for values. key is scratch space.
func (p *Prompt) appendSegments(segments []segment, values []value, key *[]byte) ([]segment, error) {
	bones, err := p.skeleton(values, key)
	for i := range bones {
		b := &bones[i]
		if b.variable == noVariable {
			segments = append(segments, segment{value: &b.literal, layer: b.layer})
		} else {
			segments = append(segments, segment{&values[b.variable], b.layer, b.variable == varClient})
		}
	}
	return segments, err
}

func (p *Prompt) skeleton(values []value, scratch *[]byte) (skeleton, error) {
	key := (*scratch)[:0]
	for i, v := range values {
		state := byte(min(len(v.text), 1))
		if v.own {
			state |= 2
		}
		if key = append(key, state); !p.variables[i].plain {
			key = append(binary.AppendUvarint(key, uint64(len(v.text))), v.text...)
		}
	}
	*scratch = key

	c := &p.skeletons
	c.mu.RLock()
	bones, ok := c.byKey[string(key)]
	c.mu.RUnlock()
	if ok {
		return bones, nil
	}
	bones, size, err := p.build(values)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bytes += len(key) + size; c.byKey == nil || c.bytes > maxSkeletonBytes {
		c.byKey, c.bytes = map[string]skeleton{}, len(key)+size
	}
	c.byKey[string(key)] = bones
	return bones, nil
}

// render runs the template. Unless hole is empty, it stands in for each plain variable.
func (p *Prompt) render(values []value, hole string) (text string, err error) {
	vars := make(map[string]jinja.Value, len(values))
	for i, v := range p.variables {
		if hole != "" && v.plain && len(values[i].text) > 0 {
			vars[v.name] = jinja.String(holeFor(i))
		} else if vars[v.name], err = v.forTemplate(values[i].text); err != nil {
			return "", err
		}
	}
	return p.template.Render(vars)
}

func holeFor(variable int) string { return hole + strconv.Itoa(variable) + hole }

// build renders a skeleton and returns roughly the memory that it takes.
func (p *Prompt) build(values []value) (bones skeleton, size int, err error) {
	text, err := p.render(values, hole)
	if err != nil {
		return nil, 0, err
	}
	shared, rest := p.splitShared(text, values)
	for _, i := range [...]int{varClient, varDataRule} {
		if len(values[i].text) > 0 && p.variables[i].plain && !strings.Contains(text, holeFor(i)) {
			newlines := len(text) - len(strings.TrimRight(text, "\n"))
			gap := "\n\n"[min(newlines, 2):]
			if text == "" {
				gap = ""
			}
			text, rest = text+gap+holeFor(i), rest+gap+holeFor(i)
		}
	}
	bones = appendBones(nil, shared, false)
	bones = appendBones(bones, rest, len(shared) < len(text) && p.filtersOwnValue(values))
	if p.spec.BuiltIn {
		// Each heading belongs to the layer under it, and the last line is the priority line.
		layer, own := LayerPriority, false
		for i := range slices.Backward(bones) {
			if b := &bones[i]; b.variable != noVariable {
				layer, own = b.layer, values[b.variable].own
			} else {
				b.layer, b.literal.own = layer, own
			}
		}
	}
	return bones, 3*len(text) + 128*len(bones), nil
}

func (p *Prompt) filtersOwnValue(values []value) bool {
	for i, v := range values {
		if v.own && !p.variables[i].plain {
			return true
		}
	}
	return false
}

// splitShared cuts text at the first line that depends on this conversation in
// a way that holes do not show, by comparing it with a rendering for no one.
func (p *Prompt) splitShared(text string, values []value) (shared, rest string) {
	if !p.filtersOwnValue(values) {
		return text, ""
	}
	common := slices.Clone(values)
	for i, v := range p.variables {
		if values[i].own && !v.plain {
			common[i] = v.configured
		}
	}
	other, _ := p.render(common, hole) // if it fails, nothing is shared
	n := 0
	for n < len(text) && n < len(other) && text[n] == other[n] {
		n++
	}
	if n < len(text) {
		n = strings.LastIndexByte(text[:n], '\n') + 1
	}
	return text[:n], text[n:]
}

func appendBones(bones skeleton, text string, own bool) skeleton {
	for i, piece := range strings.Split(text, hole) {
		if n, err := strconv.Atoi(piece); i%2 == 1 && err == nil {
			layer := LayerVars
			if n < numFixed {
				layer = variableLayers[n]
			}
			bones = append(bones, bone{variable: n, layer: layer})
		} else if piece != "" {
			bones = append(bones, bone{noVariable, newValue(piece, own), LayerTemplate})
		}
	}
	return bones
}
