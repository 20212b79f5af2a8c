package rewrite

import (
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
	"github.com/preface/preface/memory"
)

// drawn returns the prompt that a new conversation of the caller gets. The
// draw depends on neither version nor weight, so a rising weight only adds callers.
func drawn(route *config.Route, c *memory.Caller, req *inject.Request) *inject.Prompt {
	if route.Canary == nil {
		return route.Policy.Prompt
	}
	var who string
	switch {
	case c.User != "":
		who = "user " + c.User
	case c.Conversation != "":
		who = "conversation " + c.Conversation
	default:
		who = "opening " + strconv.FormatUint(req.Opening(), 16)
	}
	if draw := xxh3.HashStringSeed(who, xxh3.HashString(c.Tenant)); float64(draw>>11)/(1<<53) < route.CanaryWeight {
		return route.Canary
	}
	return route.Policy.Prompt
}

// policyFor returns the route's policy with the prompt that is current for one
// conversation: the live version that it has, or else the one that it drew.
func policyFor(route *config.Route, drawn *inject.Prompt, pin *inject.Pin) *inject.Policy {
	canary := route.Canary
	if canary == nil || pin != nil && pin.Version == route.Policy.Prompt.Version() {
		return &route.Policy
	}
	if drawn == canary || pin != nil && pin.Version == canary.Version() {
		return route.Policy.WithCanary(canary)
	}
	return &route.Policy
}
