package conformance

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// check verifies each intended edit and undoes it. What is left must be what the client sent.
func (s setup) check(a *api, sent, got []byte) error {
	was, err := parse(sent)
	if err != nil {
		return err
	}
	now, err := parse(got)
	if err != nil {
		return err
	}
	if n := bytes.Count(got, []byte(dataRule)); n != 1 {
		return fmt.Errorf("the prompt is there %d times", n)
	}
	if whole := now.get("generateContentRequest"); whole != nil && was.get("generateContentRequest") == nil && len(now.kids) == 1 {
		now = whole
		now.remove(now.get("model"))
	}
	if a.name == "anthropic" && !bytes.Contains(sent, []byte(`"cache_control"`)) {
		if n := bytes.Count(got, []byte(`"cache_control"`)); n < 1 || n > 4 {
			return fmt.Errorf("%d cache breakpoints", n)
		}
		undoBreakpoints(now)
	}
	clocks, err := s.undoPrompt(a, was, now)
	if err != nil {
		return err
	}
	undoWrappers(was.get("contents"), now.get("contents"))
	before, after := a.read(was), a.read(now)
	if len(before.users) != len(after.users) || len(before.results) != len(after.results) {
		return errors.New("messages were added or lost")
	}
	for i := range before.results {
		if err := undoMarkers(a, before.results[i], after.results[i]); err != nil {
			return fmt.Errorf("result %d: %w", i, err)
		}
	}
	undoPromotions(was.get("messages"), now.get("messages"))
	for i := range before.users {
		// Only the newest message has the extra. Earlier ones may have the clock replayed.
		notes := []string{"", strings.Join(clocks, "\n")}
		if i == len(before.users)-1 {
			notes = []string{strings.Trim(notes[1]+"\n"+s.extra, "\n")}
		}
		if note := undoNote(before.users[i], after.users[i]); !slices.Contains(notes, note) {
			return fmt.Errorf("user message %d has the note %q, want one of %q", i, note, notes)
		}
	}
	if path, differ, _ := difference(was, now); differ {
		return errors.New(path)
	}
	return nil
}

func undoBreakpoints(root *node) {
	for _, m := range root.get("messages").items() {
		for _, block := range m.get("content").items() {
			block.remove(block.get("cache_control"))
		}
	}
}

// undoPromotions turns a part back into the string that it was before it took a breakpoint.
func undoPromotions(was, now *node) {
	for i, m := range now.items() {
		content := m.get("content")
		if content.is('[') && len(content.kids) == 1 && content.kids[0].edited && len(content.kids[0].kids) == 2 && was.kids[i].get("content").is('"') {
			content.restore(content.kids[0].get("text"))
		}
	}
}

// undoWrappers takes the JSON of a Gemini response with several members out from under "output".
func undoWrappers(was, now *node) {
	responses := func(contents *node) (all []*node) {
		for _, content := range contents.items() {
			for _, part := range content.get("parts").items() {
				all = append(all, part.get("functionResponse", "function_response").get("response"))
			}
		}
		return slices.DeleteFunc(all, func(n *node) bool { return n == nil })
	}
	before, after := responses(was), responses(now)
	for i := range min(len(before), len(after)) {
		if output := after[i].get("output"); len(before[i].kids) > 1 && len(after[i].kids) == 1 && output != nil {
			after[i].restore(output)
		}
	}
}

var clockLine = regexp.MustCompile(`(?m)^The current time is [-0-9: ]+ EST\.\n\n`)

// undoPrompt checks the system prompt, takes the system text out of both bodies, and returns the clocks that it moved.
func (s setup) undoPrompt(a *api, was, now *node) (clocks []string, err error) {
	holdsPrompt := func(n *node) bool { return n != nil && bytes.Contains(n.raw, []byte(dataRule)) }
	var client []*node
	var prompt *node
	var suffix string
	if len(a.read(was).users) == 0 && s.extra != "" {
		suffix = "\n\n" + s.extra // a note with no user message to end
	}
	if was.get("cachedContent") != nil {
		parts := a.read(now).users[0]
		if head := parts.kids[0].joined(); head != s.prompt("")+"\n\n" {
			return nil, fmt.Errorf("the first user message starts with %q", head)
		}
		parts.remove(parts.kids[0])
		return nil, nil
	}
	if keys := []string{"system", "instructions", "systemInstruction", "system_instruction"}; holdsPrompt(now.get(keys...)) {
		old, member := was.get(keys...), now.get(keys...)
		prompt, client = cmp.Or(member.get("parts"), member), cmp.Or(old.get("parts"), old).items()
		if old.is('{') {
			was, now, old, member = old, member, old.get("parts"), prompt
		}
		was.remove(old)
		now.remove(member)
	} else if prompt, client, err = undoLeadingMessages(was.get(a.history), now.get(a.history)); err != nil {
		return nil, err
	}

	gap := "\n\n"
	if slices.ContainsFunc(client, func(n *node) bool { return n.is('{') }) {
		gap = ""
	}
	var texts []string
	for _, part := range client {
		text := part.joined()
		for _, clock := range clockLine.FindAllString(text, -1) {
			clocks = append(clocks, "[Context] "+strings.TrimSpace(clock))
		}
		if strings.TrimSpace(text) == "" {
			continue
		}
		if left := clockLine.ReplaceAllString(text, ""); left != text {
			text = left
		} else if spelled := bytes.Trim(part.raw, `"`); !bytes.Contains(prompt.raw, spelled) {
			return nil, fmt.Errorf("the client's system text was respelled: %.200s", spelled)
		}
		if part.is('"') {
			text = strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\n")
		}
		texts = append(texts, text)
	}
	if want := s.prompt(strings.Join(texts, gap)) + suffix; prompt.joined() != want {
		return nil, fmt.Errorf("the prompt is %q, want %q", prompt.joined(), want)
	}
	return clocks, nil
}

// undoLeadingMessages is for a prompt in the first message, into which the client's leading ones were merged.
func undoLeadingMessages(was, now *node) (prompt *node, client []*node, err error) {
	at := slices.IndexFunc(now.items(), func(m *node) bool { return m.get("type").text() != "additional_tools" })
	if at < 0 || !isSystem(now.kids[at]) {
		return nil, nil, errors.New("no leading system message")
	}
	message := now.kids[at]
	prompt = message.get("content")
	now.remove(message)
	if was.is('"') && len(now.kids) == 1 {
		now.restore(now.kids[0].get("content"))
		return prompt, nil, nil
	}
	for i, m := range was.items()[at:] {
		if !isSystem(m) {
			break
		}
		client = append(client, m.get("content").items()...)
		was.remove(m)
		if i == 0 {
			m.remove(m.get("content"))
			message.remove(prompt)
			if path, differ, _ := difference(m, message); differ {
				return nil, nil, errors.New("system message" + path)
			}
		}
	}
	return prompt, client, nil
}

// escapes matches the backslashes that a marker may add.
var escapes = regexp.MustCompile(`([<[])\\|(?i:(data))\\`)

func undoMarkers(a *api, was, now *node) error {
	switch {
	case was == nil || now == nil || was.is('n'):
		return nil
	case was.is('"'):
		text := was.text()
		if text == "" {
			return nil
		}
		inside := was.raw[1 : len(was.raw)-1]
		spelledAlike := now.text() == marked(text) && bytes.Contains(now.raw, inside)
		escaped := now.text() != marked(text) && escapes.ReplaceAllString(now.text(), "$1$2") == escapes.ReplaceAllString(marked(text), "$1$2")
		if !spelledAlike && !escaped {
			return fmt.Errorf("%.300s became %.300s", was.raw, now.raw)
		}
	case a.name == "gemini":
		if len(was.kids) == 0 && was.is('{') && now.is('{') {
			return nil
		}
		lines := strings.Split(now.text(), "\n")
		if len(lines) != 3 || now.text() != marked(lines[1]) || canonical([]byte(lines[1])) != canonical(was.raw) {
			return fmt.Errorf("%.300s became %.300s", was.raw, now.raw)
		}
	default:
		return undoMarkersInParts(a, was, now)
	}
	now.restore(was)
	return nil
}

func undoMarkersInParts(a *api, was, now *node) (err error) {
	for i, part := range was.items()[:min(len(was.kids), len(now.kids))] {
		other := now.items()[i]
		switch part.get("type").text() {
		case "text", "input_text":
			err = errors.Join(err, undoMarkers(a, part.get("text"), other.get("text")))
		case "search_result":
			err = errors.Join(err, undoMarkers(a, part.get("content"), other.get("content")))
		case "document":
			if part.get("source").get("type").text() == "text" && part.get("citations") == nil {
				err = errors.Join(err, undoMarkers(a, part.get("source").get("data"), other.get("source").get("data")))
			}
		}
	}
	return err
}

// canonical is JSON with only its spelling changed.
func canonical(src []byte) (s string) {
	d := json.NewDecoder(bytes.NewReader(src))
	d.UseNumber()
	for token, err := d.Token(); err == nil; token, err = d.Token() {
		s += fmt.Sprintf("%T%[1]q ", token)
	}
	return s
}

// undoNote removes and returns what follows the content that the client sent.
func undoNote(was, now *node) string {
	switch {
	case was.is('"') && now.is('"'):
		rest, ok := bytes.CutPrefix(now.raw, was.raw[:len(was.raw)-1])
		if rest = bytes.TrimPrefix(rest, []byte(`\n\n`)); ok {
			now.restore(was)
			return (&node{raw: slices.Concat([]byte(`"`), rest)}).text()
		}
	case was.is('[') && len(now.kids) == len(was.kids)+1:
		note := now.kids[len(was.kids)]
		now.remove(note)
		return note.joined()
	}
	return ""
}
