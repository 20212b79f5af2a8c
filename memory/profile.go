package memory

import (
	"strings"
	"time"
	"unicode"
)

// A Fact is one entry of a profile.
type Fact struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// A Profile is what is known about a user, in the order it is shown.
type Profile []Fact

// Lines renders the profile as "- key: value" lines, with no final newline.
// Each fact takes exactly one line, whatever it contains.
func (p Profile) Lines() string {
	lines := make([]string, len(p))
	for i, f := range p {
		lines[i] = "- " + oneLine(f.Key) + ": " + oneLine(f.Value)
	}
	return strings.Join(lines, "\n")
}

// An Episode is something that was said or done in an earlier conversation.
type Episode struct {
	ID   string    `json:"id"`
	Text string    `json:"text"`
	Time time.Time `json:"time,omitzero"` // zero if unknown
	// Conversation and Speaker say where it was said and by whom, if that is known.
	Conversation string `json:"conversation,omitempty"`
	Speaker      string `json:"speaker,omitempty"`
}

// Episodes are episodes in the order they are shown.
type Episodes []Episode

// Lines renders the episodes as "- text (2006-01-02)" lines, with no final
// newline. Each takes exactly one line, whatever it contains. Dates are in
// UTC, so that every replica writes the same bytes.
func (es Episodes) Lines() string {
	lines := make([]string, len(es))
	for i, e := range es {
		lines[i] = "- " + oneLine(e.Text)
		if !e.Time.IsZero() {
			lines[i] += " (" + e.Time.UTC().Format(time.DateOnly) + ")"
		}
	}
	return strings.Join(lines, "\n")
}

// oneLine puts a space for each run of line breaks and other control
// characters, so that remembered text cannot pose as a heading or an entry.
func oneLine(s string) string {
	return strings.Join(strings.FieldsFunc(s, func(r rune) bool {
		return unicode.IsControl(r) || r == '\u2028' || r == '\u2029'
	}), " ")
}
