// Package launch points a command at a private proxy.
//
// If the config has a top-level upstream, the command's SDKs are sent to the
// proxy's root. Otherwise each gets a path prefix of its own, whose routes
// lead where that SDK would have gone without preface. The prefix, not a guess
// from the request, is what keeps a key from reaching the wrong provider.
package launch

import (
	"cmp"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/preface/preface/config"
)

// Plan is how one command will be run.
type Plan struct {
	argv   []string
	getenv func(string) string
	cfg    *config.Config

	paths   map[string]string // base URL variable -> its path on the proxy
	env     map[string]string // every other variable to set
	detours []detour

	// agentArgs returns the arguments of a program that needs more than
	// variables. It is nil for any other.
	agentArgs func(proxyURL string) ([]string, error)
	tempFile  string
}

// New plans to run argv under cfg.
func New(cfg *config.Config, argv []string, getenv func(string) string) (*Plan, error) {
	p := &Plan{argv: argv, cfg: cfg, paths: map[string]string{}, env: map[string]string{}}
	p.getenv = func(name string) string { return strings.TrimSpace(getenv(name)) }
	for _, s := range sdks {
		if err := p.redirect(s); err != nil {
			return nil, err
		}
		if p.firstSet(s.keyVars) == "" && (s.home != "" || p.firstSet(s.urlVars) != "") && p.holdsKey(s, false) {
			for _, name := range s.placeholderVars {
				p.env[name] = p.placeholder()
			}
		}
	}
	return p, p.planAgent()
}

// firstSet returns the first of names that has a value, or "".
func (p *Plan) firstSet(names []string) string {
	if i := slices.IndexFunc(names, func(name string) bool { return p.getenv(name) != "" }); i >= 0 {
		return names[i]
	}
	return ""
}

// holdsKey reports whether some of the SDK's requests, or with always all of
// them, go to an upstream that needs no key from the command.
func (p *Plan) holdsKey(s *sdk, always bool) bool {
	for _, r := range p.cfg.Routes {
		m := r.Match
		if m.Prefix != "" || !m.API.Empty() && !slices.ContainsFunc(s.apis, m.API.Match) {
			continue
		}
		held := (r.OwnURL || p.configured(s)) && (r.Upstream.Echo || r.Upstream.HoldsKey())
		if held != always || m.Model.Empty() && m.System.Empty() && len(m.Header) == 0 {
			return held
		}
	}
	return false
}

// placeholder is a key that lets an SDK start, and that the proxy accepts.
func (p *Plan) placeholder() string {
	if len(p.cfg.Clients) > 0 {
		return string(p.cfg.Clients[0].Token)
	}
	return "preface-holds-the-key"
}

// Command returns the command, pointed at a proxy that listens on addr.
func (p *Plan) Command(addr string) (*exec.Cmd, error) {
	proxyURL, args := "http://"+addr, p.argv[1:]
	if p.agentArgs != nil {
		var err error
		if args, err = p.agentArgs(proxyURL); err != nil {
			return nil, err
		}
	}
	cmd := exec.Command(p.argv[0], args...)
	cmd.Env = append(cmd.Environ(), "PREFACE_URL="+proxyURL)
	for name, path := range p.paths {
		cmd.Env = append(cmd.Env, name+"="+proxyURL+path)
	}
	for name, value := range p.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	// Only beside a proxy variable: on its own, NO_PROXY makes Python ignore
	// the system's proxy settings.
	if p.firstSet([]string{"HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"}) != "" {
		host, _, _ := net.SplitHostPort(addr)
		cmd.Env = append(cmd.Env,
			"NO_PROXY="+exempt(cmp.Or(p.getenv("NO_PROXY"), p.getenv("no_proxy")), host),
			"no_proxy="+exempt(cmp.Or(p.getenv("no_proxy"), p.getenv("NO_PROXY")), host))
	}
	return cmd, nil
}

// exempt adds loopback to a NO_PROXY list. A star works only on its own.
func exempt(list, host string) string {
	if list == "*" {
		return list
	}
	return strings.TrimPrefix(list+","+host+",localhost", ",")
}

// Close removes what Command left on disk.
func (p *Plan) Close() {
	if p.tempFile != "" {
		os.Remove(p.tempFile)
	}
}
