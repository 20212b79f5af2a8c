package inspector

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/preface/preface/inject"
)

// setup is what the page needs to know before it draws.
type setup struct {
	Text    bool           `json:"text"`
	Layers  []string       `json:"layers"` // the order of every list by layer
	Causes  []inject.Cause `json:"causes"`
	Routes  []string       `json:"routes"`
	Tenants []string       `json:"tenants"`
	Listen  string         `json:"listen"`
	Kept    int            `json:"kept"`
}

func (i *Inspector) setup(*http.Request) (setup, error) {
	cfg := i.Config()
	s := setup{Text: i.Text, Causes: inject.Causes, Tenants: []string{}, Listen: cfg.Listen, Kept: maxRequests}
	for layer := range inject.NumLayers {
		s.Layers = append(s.Layers, layer.String())
	}
	for _, route := range cfg.Routes {
		s.Routes = append(s.Routes, route.Name)
	}
	for _, client := range cfg.Clients {
		if client.Tenant != "" && !slices.Contains(s.Tenants, client.Tenant) {
			s.Tenants = append(s.Tenants, client.Tenant)
		}
	}
	return s, nil
}

const points = 60

// spans each divide into points of whole ticks.
var spans = map[string]time.Duration{"5m": 5 * time.Minute, "15m": 15 * time.Minute, "1h": time.Hour}

type overview struct {
	Points   []tally    `json:"points"`
	Total    tally      `json:"total"`
	Versions []*version `json:"versions"`
}

// version compares one route's prompt version with the others.
type version struct {
	Route   string `json:"route"`
	Version string `json:"version"`
	// State is "current", "canary" or "earlier".
	State string `json:"state"`
	// These are sums over the requests that are kept.
	Requests int `json:"requests"`
	Tokens   int `json:"tokens"`
	Bytes    int `json:"bytes"`
	Stable   int `json:"stable"`
	Breaks   int `json:"breaks"`
	// Reported holds the provider's token counts by kind, since preface started.
	Reported map[string]float64 `json:"reported"`
}

func (i *Inspector) overview(r *http.Request) (o overview, err error) {
	span, ok := spans[cmp.Or(r.URL.Query().Get("span"), "5m")]
	if !ok {
		return o, badRequest("span must be 5m, 15m or 1h")
	}
	o.Points = i.between(time.Now(), span, points)
	for p := range o.Points {
		o.Total.add(&o.Points[p])
	}
	o.Versions, err = i.versions()
	return o, err
}

// versions lists those that are loaded, and then those that recent requests were pinned to.
func (i *Inspector) versions() (list []*version, err error) {
	known := map[[2]string]*version{}
	find := func(route, hash, state string) *version {
		key := [2]string{route, hash}
		if known[key] == nil {
			known[key] = &version{Route: route, Version: hash, State: state, Reported: map[string]float64{}}
			list = append(list, known[key])
		}
		return known[key]
	}
	for _, route := range i.Config().Routes {
		find(route.Name, route.Policy.Prompt.Version(), "current")
		if route.Canary != nil {
			find(route.Name, route.Canary.Version(), "canary")
		}
	}
	for _, r := range slices.Backward(i.recent()) {
		v := find(r.route, r.version, "earlier")
		v.Requests++
		v.Tokens += r.tokens
		v.Bytes += r.prefix.Bytes
		v.Stable += r.prefix.Stable
		if r.prefix.Cause != "" {
			v.Breaks++
		}
	}
	slices.SortStableFunc(list, func(a, b *version) int { return cmp.Compare(a.Route, b.Route) })

	families, err := i.Metrics.Gather()
	for _, family := range families {
		if family.GetName() != "preface_upstream_tokens_total" {
			continue
		}
		for _, series := range family.GetMetric() {
			labels := map[string]string{}
			for _, label := range series.GetLabel() {
				labels[label.GetName()] = label.GetValue()
			}
			if v := known[[2]string{labels["route"], labels["version"]}]; v != nil {
				v.Reported[labels["kind"]] = series.GetCounter().GetValue()
			}
		}
	}
	return list, err
}
