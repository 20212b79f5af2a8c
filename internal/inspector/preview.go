package inspector

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
	"github.com/preface/preface/proxy/rewrite"
)

const (
	// maxTrial bounds what the playground sends, in bytes. A page cannot usefully show more.
	maxTrial   = 8 << 20
	userHeader = "X-Preface-User"
)

// A trial is the playground's form.
type trial struct {
	// Route, if set, is used whatever its conditions say.
	Route, Path, User, Tenant string
	// Headers has one on each line. With no Body, the prompt is shown alone.
	Headers, Body string
}

// An outcome is what would be sent.
type outcome struct {
	Route    string  `json:"route"`
	API      string  `json:"api"`
	Version  string  `json:"version"`
	Bypassed bool    `json:"bypassed"`
	Warning  string  `json:"warning,omitempty"`
	Tokens   []int   `json:"tokens"` // by layer
	Blocks   []block `json:"blocks"`
	Body     string  `json:"body"`
}

func (i *Inspector) preview(call *http.Request) (o outcome, err error) {
	var t trial
	if call.ContentLength > maxTrial {
		return o, refuse(http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf("the playground takes up to %d MiB; preface render takes more", maxTrial>>20))
	}
	if json.NewDecoder(http.MaxBytesReader(nil, call.Body, maxTrial)).Decode(&t) != nil {
		return o, badRequest("the body is not the playground's form")
	}
	in, err := t.incoming()
	if err != nil {
		return o, err
	}
	cfg, err := t.narrow(i.Config())
	if err != nil {
		return o, err
	}
	p, err := i.Rewriter.Preview(cfg, in)
	if err != nil {
		return o, err
	}
	o = outcome{Route: p.Route.Name, API: in.Endpoint.API.Name, Version: p.Version, Bypassed: p.Bypassed, Body: string(p.Body)}
	if p.StoreErr != nil {
		o.Warning = "Memory is missing: " + p.StoreErr.Error()
	}
	for _, size := range p.Sizes {
		o.Tokens = append(o.Tokens, size.Tokens)
	}
	if !p.Bypassed {
		o.Blocks, err = attribute(in, p)
	}
	return o, err
}

// incoming builds the request as the proxy would have read it.
func (t *trial) incoming() (*rewrite.Incoming, error) {
	u, err := url.Parse(cmp.Or(strings.TrimSpace(t.Path), "/v1/chat/completions"))
	if err != nil {
		return nil, badRequest("the path is not a URL path")
	}
	path := "/" + strings.TrimPrefix(u.EscapedPath(), "/")
	in := &rewrite.Incoming{Path: path, Endpoint: inject.Classify(path), Header: &fasthttp.RequestHeader{}, Tenant: t.Tenant, Now: time.Now()}
	switch in.Endpoint.Kind {
	case inject.Other:
		return nil, badRequest("this is not a chat path, so the request would be relayed untouched")
	case inject.Unsupported:
		return nil, badRequest("this path would be refused: preface cannot put the prompt into that API")
	}
	for n, line := range strings.Split(t.Headers, "\n") {
		name, value, ok := strings.Cut(strings.TrimSpace(line), ":")
		if name = strings.TrimSpace(name); name == "" && !ok {
			continue
		} else if !ok || name == "" || strings.ContainsAny(name, " =") {
			return nil, badRequest(fmt.Sprintf("line %d of the headers is not a header; write it as X-Preface-Task: Fix the bug", n+1))
		}
		in.Header.Add(name, strings.TrimSpace(value))
	}
	if t.User != "" {
		in.Header.Set(userHeader, "UTF-8''"+url.PathEscape(t.User))
	}
	if strings.TrimSpace(t.Body) != "" {
		in.Body = []byte(t.Body)
	}
	return in, nil
}

// narrow returns a copy of cfg in which the trial's route and user count, wherever the routes look for them.
func (t *trial) narrow(cfg *config.Config) (*config.Config, error) {
	narrowed := *cfg
	narrowed.Routes = nil
	for _, original := range cfg.Routes {
		route := *original
		if t.User != "" {
			route.User = slices.Concat([]config.Source{{Header: userHeader}}, route.User)
		}
		if route.Name == t.Route {
			route.Match = config.Match{Prefix: route.Match.Prefix} // the last route takes any path
		}
		if t.Route == "" || route.Name == t.Route {
			narrowed.Routes = append(narrowed.Routes, &route)
		}
	}
	if narrowed.Routes == nil {
		return nil, badRequest("the configuration no longer has this route; reload the page")
	}
	return &narrowed, nil
}
