package launch

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
)

// detour leads the requests under /_name to an SDK's own provider.
type detour struct {
	name   string
	header string // if set, only the requests where it matches value
	value  inject.Globs
	to     *url.URL
}

// redirect decides the path that each of an SDK's base URL variables gets.
func (p *Plan) redirect(s *sdk) error {
	first := p.firstSet(s.urlVars)
	if first == "" && s.home == "" {
		return nil
	}
	for _, name := range s.urlVars {
		from := cmp.Or(p.firstSet([]string{name}), first)
		path, err := p.route(s, from, p.getenv(from))
		if err != nil {
			return err
		}
		p.paths[name] = path
	}
	return nil
}

// configured reports whether the top-level upstream takes the SDK's traffic.
func (p *Plan) configured(s *sdk) bool {
	u := p.cfg.Routes[len(p.cfg.Routes)-1].Upstream
	return u != nil && !s.belongsElsewhere(u.URL)
}

// route returns the path on the proxy for an SDK whose base URL is base, or
// its default if that is empty. from names base's origin in an error.
func (p *Plan) route(s *sdk, from, base string) (string, error) {
	if p.configured(s) {
		return s.path, nil
	}
	if home := strings.TrimSuffix(s.home, "/v1"); base == "" || strings.TrimRight(base, "/") == home+s.path {
		return p.detour(s, s.home, true), nil
	}
	u, err := config.ParseURL(s.baseURL(base))
	if err != nil {
		return "", fmt.Errorf("%s %w\n  hint: correct it, or pass --upstream", from, err)
	}
	// The path stays in the SDK's hands, so the provider sees exactly the one
	// that the SDK would have built.
	path := strings.TrimRight(u.EscapedPath(), "/")
	u.Path, u.RawPath = "", ""
	return p.detour(s, u.String(), false) + path, nil
}

// detour returns the prefix that leads to the valid URL to, adding it if it is new.
func (p *Plan) detour(s *sdk, to string, home bool) string {
	name := s.name
	for n := 2; ; n++ {
		i := slices.IndexFunc(p.detours, func(d detour) bool { return d.name == name && d.header == "" })
		if i < 0 {
			break
		}
		if p.detours[i].to.String() == to {
			return "/_" + name
		}
		name = fmt.Sprint(s.name, n)
	}
	add := func(header, glob, to string) {
		value, _ := inject.NewGlobs([]string{glob}) // the constants below
		if u, err := config.ParseURL(to); err == nil {
			p.detours = append(p.detours, detour{name, header, value, u})
		}
	}
	if s == openAI && home {
		// Two clients use OpenAI's base URL once it is set, with credentials
		// meant for other hosts: Codex, and the JavaScript AzureOpenAI class.
		add("Chatgpt-Account-Id", "?*", chatGPT)
		azureURL := strings.TrimRight(p.getenv("AZURE_OPENAI_ENDPOINT"), "/") + "/openai" // not a URL if unset
		add("Api-Key", "?*", azureURL)
		add("User-Agent", "AzureOpenAI/JS*", azureURL)
	}
	add("", "*", to)
	return "/_" + name
}

// Extend returns cfg with the plan's routes in front. Under each prefix, the
// file's routes apply as they do at the root.
func (p *Plan) Extend(cfg *config.Config) *config.Config {
	next := *cfg
	next.Routes = nil
	for _, r := range cfg.Routes {
		if r.Match.Prefix != "" {
			continue
		}
		for _, d := range p.detours {
			own := r.To(&config.Upstream{URL: d.to})
			if r.OwnURL {
				own = r.To(r.Upstream)
			}
			own.Name, own.Match.Prefix = r.Name+"/"+d.name, "/_"+d.name
			if d.header != "" {
				own.Name += "/" + strings.ToLower(d.header)
				own.Match.Header = map[string]inject.Globs{d.header: d.value}
				maps.Copy(own.Match.Header, r.Match.Header)
			}
			next.Routes = append(next.Routes, own)
		}
	}
	next.Routes = append(next.Routes, cfg.Routes...)
	return &next
}
