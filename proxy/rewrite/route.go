package rewrite

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
)

// Target is where a request goes.
type Target struct {
	Route *config.Route
	// Path is the raw path less the route's prefix.
	Path     string
	Bypassed bool
}

// Locate routes a request by its path and headers alone. Conditions on the body do not hold.
func Locate(cfg *config.Config, in *Incoming) Target { return locate(cfg, in, nil) }

func locate(cfg *config.Config, in *Incoming, req *inject.Request) Target {
	f := facts{in: in, req: req}
	t := Target{Path: in.Path}
	// The last route matches everything.
	for _, t.Route = range cfg.Routes {
		if under(in.Path, t.Route.Match.Prefix) && f.hold(&t.Route.Match) {
			break
		}
	}
	if t.Path = strings.TrimPrefix(in.Path, t.Route.Match.Prefix); t.Path == "" {
		t.Path = "/"
	}
	for i := range t.Route.Bypass {
		if m := &t.Route.Bypass[i]; (staysUnder(in.Path, m.Prefix) || staysUnder(t.Path, m.Prefix)) && f.hold(m) {
			// Controls cannot be taken out of an unreadable body, so it is refused rather than relayed with them.
			t.Bypassed = req != nil || !gjson.GetBytes(in.Body, "preface").Exists()
			break
		}
	}
	return t
}

func under(path, prefix string) bool {
	rest, ok := strings.CutPrefix(path, prefix)
	return ok && (prefix == "" || rest == "" || rest[0] == '/')
}

// staysUnder also holds once dot segments are resolved, so that none leads out of a bypassed prefix.
func staysUnder(path, prefix string) bool {
	return prefix == "" || under(path, prefix) && under(inject.NormalPath(path), inject.NormalPath(prefix))
}

// facts answers conditions about a request. req is nil if the body has not been read.
type facts struct {
	in  *Incoming
	req *inject.Request
}

// hold reports whether all of m but its prefix holds.
func (f facts) hold(m *config.Match) bool {
	for name, patterns := range m.Header {
		value := f.in.Header.Peek(name)
		if value == nil || isPlaceholder(string(value)) || !patterns.Match(string(value)) {
			return false
		}
	}
	model := f.in.Endpoint.Model
	if f.req != nil {
		model = f.req.Model
	}
	return (m.API.Empty() || m.API.Match(f.in.Endpoint.API.Name)) &&
		(m.Model.Empty() || model != "" && m.Model.Match(model)) &&
		(m.System.Empty() || f.req != nil && m.System.Match(f.req.SystemText()))
}
