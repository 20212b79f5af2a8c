package inject

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/preface/preface/inject/scan"
)

// Values are what one request asks of the prompt. Empty means the configured default.
type Values struct {
	User, Conversation   string
	Task, Extra, Summary string
	Vars                 map[string]string
	// Profile and Episodes are remembered text, as lines, which the keys name.
	Profile, Episodes        string
	ProfileKeys, EpisodeKeys Keys
	// Looked is set if they were looked up for this turn, so that an empty Profile is news too.
	Looked bool
	// Opened is for a new pin: see Pin.
	Opened int64
	// Compaction, if set, is to be applied from now on.
	Compaction *Compaction
	// MemoryOff leaves out all that preface remembers.
	MemoryOff bool
	// Agent is set for a coding agent, whose tool results may be its user's own words.
	Agent bool
	Now   time.Time
}

// Set gives a value to the control that a header or the "preface" object calls name.
// It reports whether there is such a control.
func (v *Values) Set(name, text string) (known bool, err error) {
	if !utf8.ValidString(text) {
		return true, badRequest("invalid_control", "the value of %q is not UTF-8", name)
	}
	text = strings.TrimSpace(text)
	switch name {
	case "user":
		v.User = text
	case "conversation":
		v.Conversation = text
	case "task":
		v.Task = text
	case "extra":
		v.Extra = text
	case "summary":
		v.Summary = text
	case "memory":
		if v.MemoryOff = strings.EqualFold(text, "off"); !v.MemoryOff && text != "" && !strings.EqualFold(text, "on") {
			return true, badRequest("invalid_control", `"memory" must be "on" or "off"`)
		}
	default:
		return false, nil
	}
	return true, nil
}

// SetVar gives a value to one of prompt.vars.
func (v *Values) SetVar(name, text string) error {
	if !utf8.ValidString(text) {
		return badRequest("invalid_control", "the value of the variable %.40q is not UTF-8", name)
	}
	if v.Vars == nil {
		v.Vars = map[string]string{}
	}
	v.Vars[name] = text
	return nil
}

// UnknownVar is the refusal of a variable that the configuration does not declare.
func UnknownVar(name string) error {
	return badRequest("invalid_control", "the variable %.40q is not declared in prompt.vars", name)
}

// readControls reads the body's "preface" object.
func (r *Request) readControls(object scan.Value) error {
	if object.IsSet() && object.Kind() != scan.Object {
		return badRequest("invalid_control", `"preface" must be an object`)
	}
	return eachOnce(object, func(name string, member scan.Value) error {
		if name == "vars" && member.Kind() == scan.Object {
			return eachOnce(member, func(name string, v scan.Value) error { return r.Controls.SetVar(name, controlText(v)) })
		}
		text := controlText(member)
		if name == "memory" && member.Kind() == scan.Other {
			text = strings.NewReplacer("true", "on", "false", "off").Replace(text)
		}
		known, err := r.Controls.Set(name, text)
		switch {
		case name == "vars":
			return badRequest("invalid_control", `"preface.vars" must be an object`)
		case !known:
			return badRequest("invalid_control", `"preface" has no key %.40q; it takes user, conversation, task, extra, summary, memory and vars`, name)
		case member.Kind() >= scan.Array:
			return badRequest("invalid_control", `"preface.%s" must be a string`, name)
		}
		return err
	})
}

// eachOnce calls f for each member that is not null, and refuses duplicates.
func eachOnce(object scan.Value, f func(name string, v scan.Value) error) error {
	seen := map[string]bool{}
	for member := range object.Children() {
		name := member.Key()
		if seen[name] {
			return badRequest("invalid_json", `duplicate key %.40q in "preface"`, name)
		}
		seen[name] = true
		if !member.IsSet() {
			continue
		}
		if err := f(name, member); err != nil {
			return err
		}
	}
	return nil
}

func controlText(v scan.Value) string {
	if v.Kind() == scan.String {
		return string(v.Text())
	}
	return string(v.AppendCompact(nil))
}
