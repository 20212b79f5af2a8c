package inject

import (
	"bytes"

	"github.com/preface/preface/inject/scan"
)

// This file holds what the APIs' readers call to describe a body.

// withMarkers adds the keys of cache markers. Clients move them freely, so they are not content.
func withMarkers(keys scan.Keys) scan.Keys {
	keys["~cache_control"], keys["~prompt_cache_breakpoint"] = nil, nil
	return keys
}

// topKeys adds the keys that every API's body may have.
func topKeys(keys scan.Keys) scan.Keys {
	keys["model"], keys["stream"] = nil, nil
	keys["preface"] = scan.Keys{"vars": {"*": nil}, "*": nil}
	return keys
}

var speakers = []struct {
	name []byte
	role role
}{
	{[]byte("user"), user}, {[]byte("assistant"), assistant}, {[]byte("model"), assistant},
	{[]byte("tool"), toolReply}, {[]byte("function"), toolReply}, {[]byte("ipython"), toolReply},
	{[]byte("system"), aside}, {[]byte("developer"), aside},
}

// speaker reads an item's role, in any case, as some servers do.
func speaker(item scan.Value) role {
	name := item.Get("role").Text()
	for _, s := range speakers {
		if len(name) == len(s.name) && bytes.EqualFold(name, s.name) {
			return s.role
		}
	}
	return otherItem
}

// first returns the first of values that is set.
func first(values ...scan.Value) scan.Value {
	for _, v := range values {
		if v.IsSet() {
			return v
		}
	}
	return scan.Value{}
}

func isBlank(text []byte) bool { return len(bytes.TrimSpace(text)) == 0 }

// cacheMarker returns the client's cache marker on v, if any.
func (r *Request) cacheMarker(v scan.Value) scan.Value {
	marker := v.Get("cache_control")
	if !marker.IsSet() {
		marker = v.Get("prompt_cache_breakpoint")
	}
	r.clientMarks = r.clientMarks || marker.IsSet()
	return marker
}

// textOf returns the text of a string or of a text part, and nothing for any other part.
func textOf(part scan.Value) scan.Value {
	if part.Kind() == scan.String {
		return part
	}
	text := part.Get("text")
	if text.Kind() != scan.String || part.Get("thought").IsTrue() {
		return scan.Value{}
	}
	switch string(part.Get("type").Text()) {
	case "text", "input_text", "output_text", "":
		return text
	}
	return scan.Value{}
}

// addMessage adds item, whose content is the given member of it, and returns it.
func (r *Request) addMessage(item, content scan.Value, index int, role role) *message {
	r.messages = append(r.messages, message{value: item, content: content, index: index, role: role, calls: len(r.calls)})
	m := &r.messages[len(r.messages)-1]
	m.marked = r.cacheMarker(item).IsSet()
	m.sum = scan.Mix(item.SumWithout(content), r.sumContent(m, content))
	return m
}

// sumContent gives a string and a one-part array of it the same sum.
func (r *Request) sumContent(m *message, content scan.Value) (sum uint64) {
	for part := range content.Items() {
		m.marked = r.cacheMarker(part).IsSet() || m.marked
		if text := textOf(part); text.Exists() {
			sum = scan.Mix(sum, text.Sum()+part.Get("thoughtSignature").Sum())
			continue
		}
		inner := part.Get("content")
		sum = scan.Mix(sum, scan.Mix(part.SumWithout(inner), r.sumContent(m, inner)))
		if isMedia(part) {
			m.media += len(part.Raw())
		}
	}
	return sum
}

func isMedia(part scan.Value) bool {
	switch string(part.Get("type").Text()) {
	case "image", "image_url", "input_image", "input_audio", "file", "input_file", "video_url":
		return true
	case "document":
		return part.Get("source").Get("type").Is("base64")
	}
	return part.Get("inlineData").IsSet()
}

// addCall adds a tool call to the last message.
func (r *Request) addCall(id scan.Value, c call) {
	r.calls = append(r.calls, c)
	r.messages[len(r.messages)-1].calls = len(r.calls)
	if id.IsSet() {
		r.callIndex[id.Sum()] = len(r.calls) - 1
	}
}

// startResult begins a tool result in the last message. It returns the call
// that id answers or, failing that, one with the result's own name.
func (r *Request) startResult(id, name scan.Value) call {
	r.messages[len(r.messages)-1].role, r.inResult = toolReply, false
	if i, ok := r.callIndex[id.Sum()]; ok {
		if m := &r.messages[len(r.messages)-1]; m.answers == 0 || i < m.answers {
			m.answers = i + 1
		}
		return r.calls[i]
	}
	return call{name: name.Text()}
}

// addResults adds each text in content as a result in the last message.
func (r *Request) addResults(content scan.Value, tool call) {
	if content.Kind() == scan.Object && !textOf(content).Exists() {
		// No API allows a bare object, but lenient servers show it to the model.
		r.addResult(content, tool)
		return
	}
	for part := range content.Items() {
		r.addResult(textOf(part), tool)
	}
}

// addResult adds one string, or other JSON value, to the result of the last message.
func (r *Request) addResult(value scan.Value, tool call) {
	if tool.hidden || !value.IsSet() || value.Is("") && value.Kind() == scan.String {
		return
	}
	r.results = append(r.results, result{value: value, message: len(r.messages) - 1, tool: tool, more: r.inResult})
	r.inResult = true
}

// objects checks that list is a non-empty array of objects.
func objects(list scan.Value, name string) error {
	if list.Kind() != scan.Array || list.Empty() {
		return badRequest("invalid_request", "%q must be an array with at least one item", name)
	}
	return allObjects(list, name)
}

func allObjects(list scan.Value, name string) error {
	i := 0
	for item := range list.Items() {
		if item.Kind() != scan.Object {
			return badRequest("invalid_request", "%s[%d] must be an object", name, i)
		}
		i++
	}
	return nil
}
