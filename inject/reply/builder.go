package reply

import (
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A builder assembles a Reply, within its limits, from what each API's file
// finds. The strings it is given are borrowed.
type builder struct {
	reply Reply

	textSize int
	calls    int
	ended    [maxChoices]bool
	numEnded int
	failed   bool

	slots    map[slot]int // where in its choice's Calls a streamed call is
	reported Usage        // as the API's own fields have it
	timings  Usage        // llama.cpp's counts, for where those are silent
}

// A slot is the index by which a stream refers to a call within a choice.
type slot struct{ choice, index int }

func (b *builder) setID(id gjson.Result) {
	if b.reply.ID == "" {
		b.reply.ID = name(id.Str)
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

func (b *builder) addText(choice int, text gjson.Result) {
	if s := text.Str[:min(len(text.Str), maxText-b.textSize)]; s != "" && b.choice(choice) {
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
	c.Calls = append(c.Calls, Call{ID: name(id), Name: name(tool)})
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
				call.ID = name(id)
			}
			if tool != "" && tool != call.Name {
				call.Name = name(call.Name + tool)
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
	if !b.ended[choice] {
		b.ended[choice] = true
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

// setDropped reads the input_transformations whose field has the given value.
// A stream may repeat the list, so it replaces any earlier one.
func (b *builder) setDropped(list gjson.Result, field, value string) {
	if !list.IsArray() {
		return
	}
	b.reply.Dropped = nil
	for _, item := range items(list) {
		if item.Get(field).Str != value || len(b.reply.Dropped) == maxDropped {
			continue
		}
		reason := "other"
		if i := slices.Index(dropReasons, item.Get("reason").Str); i >= 0 {
			reason = dropReasons[i]
		}
		b.reply.Dropped = append(b.reply.Dropped, reason)
	}
}

// name returns a bounded copy of an id or a name.
func name(s string) string { return strings.Clone(s[:min(len(s), maxName)]) }

// fields yields the members of v, if it is an object.
func fields(v gjson.Result) iter.Seq2[string, gjson.Result] {
	return func(yield func(string, gjson.Result) bool) {
		if v.IsObject() {
			v.ForEach(func(key, value gjson.Result) bool { return yield(key.Str, value) })
		}
	}
}

// items yields the elements of v, if it is an array.
func items(v gjson.Result) iter.Seq2[int, gjson.Result] {
	return func(yield func(int, gjson.Result) bool) {
		if v.IsArray() {
			v.ForEach(func(i, value gjson.Result) bool { return yield(int(i.Num), value) })
		}
	}
}

// index reads an element's own index, which defaults to its position.
func index(v gjson.Result, position int) int {
	if v.Type != gjson.Number {
		return position
	}
	return int(max(-1, min(v.Num, 1<<30)))
}
