package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/preface/preface/inject"
)

// settings holds the keys that a route may override. A route starts as a copy
// of the top level, so readers replace slices and maps and never write to them.
type settings struct {
	route           Route
	spec            inject.Spec
	template, extra node
	upstream        upstreamSettings
	memory          memorySettings
	canary          canarySettings
}

func defaultSettings() settings {
	return settings{
		route: Route{
			Name:         DefaultRoute,
			Policy:       inject.Policy{Keep: "auto", Rollout: "idle", Cache: true},
			Memory:       Memory{Recall: 3, Budget: 2000, Capture: "explicit", Summary: Summary{KeepTurns: 10}, Deadline: 500 * time.Millisecond},
			User:         []Source{{Header: "X-Preface-User"}},
			Conversation: []Source{{Header: "X-Preface-Conversation"}},
			timeouts:     Timeouts{Connect: 10 * time.Second, FirstByte: time.Hour, Idle: 15 * time.Minute},
		},
		spec: inject.Spec{Mark: "auto"},
	}
}

func (s *settings) fields() fields {
	spec, policy := &s.spec, &s.route.Policy
	return fields{
		"upstream": s.readUpstream,
		"prompt":   s.readPrompt,
		"memory":   s.memoryFields(nil).read,
		"turn": fields{
			"extra": keep(&s.extra),
			"move":  set(&spec.Moves, node.moves),
			"keep":  set(&policy.Keep, oneOf("auto", "always", "never")),
		}.read,
		"tools": fields{
			"mark":     set(&spec.Mark, oneOf("auto", "all", "off")),
			"unmarked": set(&spec.Unmarked, listOf(node.pattern)),
			"datamark": set(&spec.Datamark, node.boolean),
			"allow":    set(&policy.Allow, globsOf(node.pattern)),
			"deny":     set(&policy.Deny, globsOf(node.pattern)),
		}.read,
		"cache": set(&policy.Cache, either("off", "auto")),
		"identity": fields{
			"user":         set(&s.route.User, listOf(node.source)),
			"conversation": set(&s.route.Conversation, listOf(node.source)),
		}.read,
		"bypass": set(&s.route.Bypass, listOf(node.match)),
	}
}

// promptFields reads the keys that make a prompt's version.
func (s *settings) promptFields() fields {
	spec := &s.spec
	return fields{
		"role":          set(&spec.Role, node.prose),
		"tools":         set(&spec.Tools, node.prose),
		"output":        set(&spec.Output, node.prose),
		"task":          set(&spec.Task, node.prose),
		"template":      keep(&s.template),
		"vars":          s.readVars,
		"language":      set(&spec.Language, node.language),
		"client_system": set(&spec.ReplaceClient, either("merge", "replace")),
		"task_in":       set(&spec.TaskInUser, either("system", "user")),
	}
}

// A route's name is a metric label and part of the ledger's keys.
var routeName = regexp.MustCompile(`^[\pL\pN][\pL\pN_. -]*$`)

// routes builds the file's routes and then the default one.
func (l *loader) routes(items []node, top settings) []*Route {
	var routes []*Route
	needUpstream := !l.flags.Offline && !l.flags.OptionalUpstream
	owners := map[string]string{DefaultRoute: "the top level"}
	for _, item := range items {
		s := top
		var name, match node
		keys := s.fields()
		keys["name"], keys["match"] = keep(&name), keep(&match)
		keys.read(item)
		s.route.OwnURL = s.upstream.url.Node != top.upstream.url.Node

		if !name.given() {
			item.fail("has no name", "add one: it labels the route's metrics and keeps its conversations apart")
		} else if s.route.Name = name.routeName(); owners[s.route.Name] != "" {
			name.fail(fmt.Sprintf("%q is taken by %s", s.route.Name, owners[s.route.Name]), "choose another name")
		} else if s.route.Name != "" {
			owners[s.route.Name] = item.name
		}
		if match.given() {
			s.route.Match = match.match()
		} else {
			item.fail("has no match", "add one; settings for every request go at the top level")
		}
		if needUpstream && !s.upstream.named() {
			item.fail("has no upstream", "give it one, or set one at the top level")
		}
		routes = append(routes, l.build(s))
	}
	if needUpstream && len(items) == 0 && !top.upstream.named() {
		l.problems = append(l.problems, Problem{
			Message: "no upstream is set",
			Hint:    "pass --upstream URL or set upstream in the config file; --upstream echo needs no provider",
		})
	}
	return append(routes, l.build(top))
}

func (n node) routeName() string {
	return parsed(n, "use up to 64 letters, digits, spaces, dots, dashes and underscores", func(s string) (string, bool) {
		return s, routeName.MatchString(s) && utf8.RuneCountInString(s) <= 64
	})
}

func (l *loader) build(s settings) *Route {
	r := &s.route
	r.Policy.Prompt, r.Policy.Extra = l.compile(s)
	r.Canary, r.CanaryWeight = l.canary(s, r.Policy.Prompt)
	r.Memory.ProfileQuery, r.Memory.ProfileDatabase = l.profileQuery(s.memory)
	r = r.To(l.upstream(s.upstream))
	if l.flags.Offline {
		r.Upstream = nil // only Policy.Hosted was wanted of it
	}
	return r
}

// To returns a copy of r that sends to u, which may be nil, with r's timeouts.
func (r *Route) To(u *Upstream) *Route {
	next := *r
	next.Upstream = nil
	if u != nil {
		timed := *u
		timed.Timeouts = r.timeouts
		next.Upstream = &timed
	}
	next.Policy.Hosted = u != nil && u.URL != nil && inject.IsHosted(u.URL.Hostname())
	return &next
}

func (n node) source() Source {
	hint := "use header:NAME or body:PATH with no space, such as header:X-User-Id or body:metadata.user_id"
	return parsed(n, hint, func(s string) (Source, bool) {
		kind, name, _ := strings.Cut(s, ":")
		name = strings.TrimSpace(name)
		if kind == "header" {
			return Source{Header: name}, headerToken.MatchString(name)
		}
		return Source{Body: name}, kind == "body" && !slices.Contains(strings.Split(name, "."), "")
	})
}
