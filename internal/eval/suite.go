// Package eval runs cases against versions of a prompt, and decides whether one is worse than another.
//
// A [Suite] is cases bound to routes. A [Variant] is one version of those
// routes: today's, a commit's, or today's less one line. [Suite.Run] serves all
// variants from one private proxy, so each case takes the path that production
// traffic does. [Compare] applies the gate to two of its results.
package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
	"github.com/preface/preface/proxy/rewrite"
)

// Options say how to run cases.
type Options struct {
	Model string
	Judge string // grades llm-rubric; "" is Model
	// Route is for cases that name none; "" routes them by API and model.
	Route string
	// API is nil to go by the route and its upstream.
	API *inject.API
	// KeyVariable, if set, holds the key in place of the configured or the usual one.
	KeyVariable string
	Getenv      func(string) string

	Temperature         *float64 // nil is the provider's default
	Repeat, Concurrency int
	Timeout             time.Duration // for one call
}

// Suite is cases that are ready to run.
type Suite struct {
	Options
	cfg     *config.Config
	cases   []*config.Case
	targets map[*config.Case]*target
	sleep   func(context.Context, time.Duration) error
}

// target is a route that some case uses, with the key to reach its upstream.
type target struct {
	*config.Route
	api *inject.API
}

// NewSuite binds each case to a route of cfg, which [config.LoadLenient] may have loaded.
func NewSuite(cfg *config.Config, cases []*config.Case, o Options) (*Suite, error) {
	s := &Suite{Options: o, cfg: cfg, cases: cases, targets: map[*config.Case]*target{}, sleep: sleep}
	if s.Route == "" {
		endpoint := inject.Endpoint{Kind: inject.Generate, API: cmp.Or(o.API, inject.Chat), Model: o.Model}
		s.Route = rewrite.Locate(cfg, &rewrite.Incoming{Path: "/", Endpoint: endpoint, Header: &fasthttp.RequestHeader{}}).Route.Name
	}
	byName := map[string]*target{}
	for _, c := range cases {
		name := cmp.Or(c.Route, s.Route)
		if byName[name] == nil {
			t, err := s.target(name)
			if err != nil && c.Route != "" {
				return nil, fmt.Errorf("%s: %w", c.Place, err)
			} else if err != nil {
				return nil, err
			}
			byName[name] = t
		}
		s.targets[c] = byName[name]
		for variable := range c.Vars {
			if _, ok := byName[name].Policy.Prompt.Spec().Vars[variable]; !ok {
				return nil, fmt.Errorf("%s: %w", c.Place, inject.UnknownVar(variable))
			}
		}
	}
	return s, nil
}

func findRoute(cfg *config.Config, name string) *config.Route {
	if i := slices.IndexFunc(cfg.Routes, func(r *config.Route) bool { return r.Name == name }); i >= 0 {
		return cfg.Routes[i]
	}
	return nil
}

func (s *Suite) target(name string) (*target, error) {
	var names []string
	for _, r := range s.cfg.Routes {
		names = append(names, r.Name)
	}
	route := findRoute(s.cfg, name)
	switch {
	case route == nil:
		return nil, fmt.Errorf("no route is called %q\n  hint: the routes are %s", name, strings.Join(names, ", "))
	case route.Upstream == nil:
		return nil, fmt.Errorf("route %s has no upstream\n  hint: pass --upstream, or --route with one of %s", name, strings.Join(names, ", "))
	case s.Model == "" && !route.Upstream.Echo:
		return nil, errors.New("no model is named\n  hint: pass --model, or set PREFACE_MODEL")
	}
	up := *route.Upstream
	known := providerAt(up.URL)
	if err := s.findKey(&up, known); err != nil {
		return nil, err
	}
	api := known.api
	if accepted := route.Match.API; !accepted.Empty() && !accepted.Match(api.Name) {
		api = inject.APIs[slices.IndexFunc(inject.APIs, func(a *inject.API) bool { return accepted.Match(a.Name) })]
	}
	return &target{route.To(&up), cmp.Or(s.API, api)}, nil
}

// provider is what can be told from an upstream's host.
type provider struct {
	domain       string
	api          *inject.API
	keyVariables []string
}

var providers = []provider{
	{"api.openai.com", inject.Chat, []string{"OPENAI_API_KEY"}},
	{"api.anthropic.com", inject.Anthropic, []string{"ANTHROPIC_API_KEY"}},
	{"generativelanguage.googleapis.com", inject.Gemini, []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}},
	{"openai.azure.com", inject.Chat, []string{"AZURE_OPENAI_API_KEY"}},
	{"openrouter.ai", inject.Chat, []string{"OPENROUTER_API_KEY"}},
	{"api.deepseek.com", inject.Chat, []string{"DEEPSEEK_API_KEY"}},
}

func providerAt(u *url.URL) provider {
	for _, p := range providers {
		if u != nil && strings.HasSuffix("."+u.Hostname(), "."+p.domain) {
			if strings.Contains(u.Path, "/openai") {
				p.api = inject.Chat
			}
			return p
		}
	}
	return provider{api: inject.Chat}
}

// findKey gives up its key. A provider's usual variable goes only to that
// provider, or to the host that its SDK has been pointed at.
func (s *Suite) findKey(up *config.Upstream, known provider) error {
	variables := known.keyVariables
	missing, unset := up.APIKey.Unset()
	switch {
	case s.KeyVariable != "":
		variables = []string{s.KeyVariable}
	case unset:
		return fmt.Errorf("upstream.api_key_env names %s, which is unset or empty", missing)
	case up.Echo || up.HoldsKey():
		return nil
	case variables == nil:
		for _, sdk := range []string{"OPENAI", "ANTHROPIC"} {
			if base, err := url.Parse(s.Getenv(sdk + "_BASE_URL")); err == nil && base.Host == up.URL.Host && base.Scheme == up.URL.Scheme {
				up.APIKey = cmp.Or(up.APIKey, config.Secret(strings.TrimSpace(s.Getenv(sdk+"_API_KEY"))))
			}
		}
		return checkKey(up.APIKey)
	}
	for _, name := range variables {
		if up.APIKey = config.Secret(strings.TrimSpace(s.Getenv(name))); up.APIKey != "" {
			return checkKey(up.APIKey)
		}
	}
	if s.KeyVariable != "" { // not quoted: it may be a pasted key
		return errors.New("--api-key-env names a variable that is unset or empty\n  hint: give the variable's name, and not the key itself")
	}
	return fmt.Errorf("there is no key for %s\n  hint: set %s, or name another variable with --api-key-env", up.URL.Host, variables[0])
}

func checkKey(key config.Secret) error {
	if strings.ContainsAny(string(key), "\r\n") {
		return errors.New("the key's variable holds a line break\n  hint: set it to the key alone")
	}
	return nil
}

// A Variant is a version of some routes, by name. Cases on other routes are not run for it.
type Variant map[string]*config.Route

// Current is the configuration as it is, with no canary.
func (s *Suite) Current() Variant { return s.From(s.cfg) }

// From is another configuration's routes, sent to this one's upstreams. Its top
// level stands in for a route that it lacks.
func (s *Suite) From(cfg *config.Config) Variant {
	v := Variant{}
	for _, t := range s.targets {
		if v[t.Name] == nil {
			v[t.Name] = cmp.Or(findRoute(cfg, t.Name), findRoute(cfg, config.DefaultRoute)).To(t.Upstream)
		}
	}
	return v
}

// Canary is v with each canary in place of its route's prompt, and reports whether there is any.
func (v Variant) Canary() (canary Variant, ok bool) {
	canary = Variant{}
	for name, r := range v {
		canary[name] = withPrompt(r, cmp.Or(r.Canary, r.Policy.Prompt))
		ok = ok || r.Canary != nil
	}
	return canary, ok
}

func withPrompt(r *config.Route, p *inject.Prompt) *config.Route {
	next := *r
	next.Policy.Prompt = p
	return &next
}

// calls counts the replies that running variants asks for, and the most gradings that may follow.
func (s *Suite) calls(variants []Variant) (replies, gradings int) {
	for _, v := range variants {
		for _, c := range s.cases {
			if v[s.targets[c].Name] == nil {
				continue
			}
			replies += s.Repeat
			for _, a := range c.Assert {
				if a.Type == rubric {
					gradings += s.Repeat
				}
			}
		}
	}
	return replies, gradings
}
