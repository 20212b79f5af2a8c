package config

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/preface/preface/inject"
)

// canarySettings is prompt.canary as written.
type canarySettings struct {
	overrides node
	// routePrompt is the prompt of a route that inherited the canary. It beats
	// the overrides, as it beats the rest of the top level.
	routePrompt node
}

// readPrompt reads the prompt of the top level or of a route.
func (s *settings) readPrompt(n node) {
	s.canary.routePrompt = n
	keys := s.promptFields()
	keys["rollout"] = set(&s.route.Policy.Rollout, oneOf("new", "idle", "immediate"))
	keys["canary"] = func(n node) { s.canary = canarySettings{overrides: n} }
	keys.read(n)
}

// canary compiles the prompt that a share of new conversations get. It returns
// nil if there is none, or if it is the same as usual, the route's prompt.
func (l *loader) canary(s settings, usual *inject.Prompt) (*inject.Prompt, float64) {
	written := s.canary
	if !written.overrides.given() || written.overrides.off() {
		return nil, 0
	}
	var weight node
	before := len(l.problems)
	keys := s.promptFields()
	keys["weight"] = keep(&weight)
	keys["rollout"] = func(n node) {
		n.fail("cannot differ in a canary", "move it to prompt.rollout: it says when a conversation changes version")
	}
	keys.read(written.overrides)
	if !weight.given() {
		if len(l.problems) == before {
			written.overrides.fail("has no weight", shareHint)
		}
		return nil, 0
	}
	if written.routePrompt.given() {
		s.readPrompt(written.routePrompt)
	}
	share := weight.share()
	prompt, _ := l.compile(s)
	if prompt == nil || usual == nil {
		return nil, 0
	}
	if prompt.Version() == usual.Version() {
		if !written.routePrompt.given() {
			l.cfg.Warnings = append(l.cfg.Warnings, written.overrides.name+" changes nothing in the prompt")
		}
		return nil, 0
	}
	return prompt, share
}

const shareHint = "give the share of new conversations as a percentage, such as 10%, or as a fraction, such as 0.1"

var decimal = regexp.MustCompile(`^(\d+|\d*\.\d+)$`)

// share reads a part of the whole, from 0 to 1. A bare 1 could be 1% or all.
func (n node) share() float64 {
	return parsed(n, shareHint, func(s string) (float64, bool) {
		number, percent := strings.CutSuffix(s, "%")
		number = strings.TrimSpace(number)
		share, err := strconv.ParseFloat(number, 64)
		if percent {
			share /= 100
		}
		ambiguous := !percent && share > 0 && !strings.Contains(number, ".")
		return share, err == nil && decimal.MatchString(number) && share <= 1 && !ambiguous
	})
}
