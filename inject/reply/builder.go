package reply

import (
	"slices"

	"github.com/preface/preface/inject/scan"
)

// A builder assembles a Reply, within its limits, from what each API's file
// finds.
type builder struct {
	reply Reply

	textSize int
	calls    int
	ended    [maxChoices / 64]uint64 // a bit for each choice
	numEnded int
	failed   bool
	// usageOnly is set if the last event was Chat's chunk that holds only usage.
	usageOnly bool

	slots    map[slot]int // where in its choice's Calls a streamed call is
	reported Usage        // as the API's own fields have it
	timings  Usage        // llama.cpp's counts, for where those are silent
}

// A slot is the index by which a stream refers to a call within a choice.
type slot struct{ choice, index int }

func (b *builder) setID(id scan.Value) {
	if b.reply.ID == "" {
		b.reply.ID = name(id)
	}
}

// choice makes room for choice i, and reports whether there can be one.
func (b *builder) choice(i int) bool {
	if i < 0 || i >= maxChoices {
		return false
	}
	for len(b.reply.Choices) <= i {
		b.reply.Choices = append(b.reply.Choices, Choice{})
		b.reply.Finished = false
	}
	return true
}

func (b *builder) addText(choice int, text scan.Value) {
	s := text.Text()
	if s = s[:min(len(s), maxText-b.textSize)]; len(s) > 0 && b.choice(choice) {
		c := &b.reply.Choices[choice]
		c.Text = append(c.Text, s...)
		b.textSize += len(s)
	}
}

func (b *builder) addCall(choice int, id, tool string) bool {
	if b.calls == maxCalls || !b.choice(choice) {
		return false
	}
	c := &b.reply.Choices[choice]
	c.Calls = append(c.Calls, Call{ID: id, Name: tool})
	b.calls++
	return true
}

// extendCall adds a piece of a streamed call. Some servers repeat the id and
// name in every piece, and some put all their calls in one slot.
func (b *builder) extendCall(s slot, id, tool string) {
	if at, ok := b.slots[s]; ok {
		call := &b.reply.Choices[s.choice].Calls[at]
		if another := id != "" && tool != "" && call.ID != "" && id != call.ID; !another {
			if call.ID == "" {
				call.ID = id
			}
			if tool != call.Name && len(call.Name)+len(tool) <= maxName {
				call.Name += tool
			}
			return
		}
	}
	if b.addCall(s.choice, id, tool) {
		if b.slots == nil {
			b.slots = map[slot]int{}
		}
		b.slots[s] = len(b.reply.Choices[s.choice].Calls) - 1
	}
}

// finish notes that a choice is whole.
func (b *builder) finish(choice int) {
	if !b.choice(choice) {
		return
	}
	if word, bit := &b.ended[choice/64], uint64(1)<<(choice%64); *word&bit == 0 {
		*word |= bit
		b.numEnded++
	}
	b.reply.Finished = !b.failed && b.numEnded == len(b.reply.Choices)
}

// fail notes an error event, after which no finish can be believed.
func (b *builder) fail() { b.failed = true }

var dropReasons = []string{
	"prefix_mismatch", "end_user_mismatch", "model_mismatch", "organization_mismatch", "turn_boundary",
	"prefix_binding_mismatch", "end_user_binding_mismatch", "model_binding_mismatch", "organization_binding_mismatch",
}

var droppedKeys = scan.Keys{"type": nil, "action": nil, "reason": nil}

// setDropped reads those of a reply's input_transformations whose field has the
// given value. A stream may repeat the list, so it replaces any earlier one.
func (b *builder) setDropped(reply scan.Value, field, value string) {
	list := reply.Get("input_transformations")
	if list.Kind() != scan.Array {
		return
	}
	b.reply.Dropped = nil
	for item := range list.Children() {
		if !item.Get(field).Is(value) || len(b.reply.Dropped) == maxDropped {
			continue
		}
		reason := "other"
		if i := slices.IndexFunc(dropReasons, item.Get("reason").Is); i >= 0 {
			reason = dropReasons[i]
		}
		b.reply.Dropped = append(b.reply.Dropped, reason)
	}
}

// name returns a bounded copy of an id or a name.
func name(v scan.Value) string {
	s := v.Text()
	return string(s[:min(len(s), maxName)])
}

// index reads an element's own index, which defaults to its position.
func index(element scan.Value, position int) int {
	if n, ok := number(element.Get("index")); ok {
		return int(max(-1, min(n, 1<<30)))
	}
	return position
}
