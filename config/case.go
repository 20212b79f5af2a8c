package config

import (
	"encoding/json"
	"regexp"
	"time"
)

// A Case is one conversation to evaluate, and what must hold of the reply.
// Its JSON form holds what decides the result, and so identifies its content.
type Case struct {
	Name, Section string `json:"-"`
	Place         Place  `json:"-"`

	Route                string            `json:",omitempty"`
	Profile              []CaseFact        `json:",omitempty"`
	Episodes             []CaseEpisode     `json:",omitempty"`
	Summary, Task, Extra string            `json:",omitempty"`
	Vars                 map[string]string `json:",omitempty"`
	Tools                []Tool            `json:",omitempty"`
	Messages             []Message
	Assert               []Assertion
}

// CaseFact is one entry of a case's profile.
type CaseFact struct{ Key, Value string }

// CaseEpisode is something that a case's user said earlier. Time may be zero.
type CaseEpisode struct {
	Text string
	Time time.Time `json:",omitzero"`
}

// Tool is a function that the model may call. Parameters is a JSON schema.
type Tool struct {
	Name, Description string
	Parameters        json.RawMessage
}

// Message is a message of text, in the terms of Chat Completions.
type Message struct {
	Role, Content string
	Calls         []ToolCall `json:",omitempty"`
	// CallID and Tool name the call that a tool message answers.
	CallID, Tool string `json:",omitempty"`
}

// ToolCall is a call that the model made. Arguments is a JSON object.
type ToolCall struct {
	ID, Name  string
	Arguments json.RawMessage
}

// Assertion is one check of a reply.
type Assertion struct {
	Type    string // without not-
	Not     bool
	Values  []string
	Pattern *regexp.Regexp `json:"-"` // of a regex
}

// AssertionTypes lists the checks. Each may also be written after "not-".
var AssertionTypes = []string{
	"equals", "contains", "icontains", "contains-any", "contains-all", "starts-with", "regex", "is-json", "llm-rubric", "tool-called",
}
