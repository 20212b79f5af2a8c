package metrics

import (
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/preface/preface/inject"
	"github.com/preface/preface/inject/reply"
)

// Route records one route's traffic. On the path that every request takes,
// its series are looked up by their labels only once.
type Route struct {
	all  *Metrics
	name string

	requests counters[outcome]
	tokens   counters[tokenKind]
	layers   [inject.NumLayers]func() layer // made on first use, so that an unused layer has no series

	prefixBytes, stableBytes, marked, recovered, storeErrors prometheus.Counter
	stableRatio, overhead, firstByte                         prometheus.Observer
}

type (
	outcome struct {
		api  string
		code int
	}
	tokenKind struct{ version, kind string }
	layer     struct{ bytes, tokens prometheus.Observer }
)

// Route returns the recorder for a route. Its series carry on from any earlier one's.
func (m *Metrics) Route(name string) *Route {
	r := &Route{
		all:         m,
		name:        name,
		prefixBytes: m.prefixBytes.WithLabelValues(name),
		stableBytes: m.stableBytes.WithLabelValues(name),
		marked:      m.marked.WithLabelValues(name),
		recovered:   m.recovered.WithLabelValues(name),
		storeErrors: m.storeErrors.WithLabelValues(name),
		stableRatio: m.stableRatio.WithLabelValues(name),
		overhead:    m.overhead.WithLabelValues(name),
		firstByte:   m.firstByte.WithLabelValues(name),
	}
	r.requests.find = func(o outcome) prometheus.Counter {
		return m.requests.WithLabelValues(name, o.api, strconv.Itoa(o.code))
	}
	r.tokens.find = func(k tokenKind) prometheus.Counter {
		return m.tokens.WithLabelValues(name, k.version, k.kind)
	}
	for i := range r.layers {
		r.layers[i] = sync.OnceValue(func() layer {
			label := inject.Layer(i).String()
			return layer{m.promptBytes.WithLabelValues(name, label), m.promptTokens.WithLabelValues(name, label)}
		})
	}
	return r
}

// Request counts a request that has ended.
func (r *Route) Request(api string, code int) { r.requests.get(outcome{api, code}).Inc() }

// Prompt records a rewritten request.
func (r *Route) Prompt(sizes *inject.Sizes, prefix *inject.Prefix, marked int) {
	for i, size := range sizes {
		if size.Bytes > 0 {
			l := r.layers[i]()
			l.bytes.Observe(float64(size.Bytes))
			l.tokens.Observe(float64(size.Tokens))
		}
	}
	if prefix.Bytes > 0 {
		r.prefixBytes.Add(float64(prefix.Bytes))
		r.stableBytes.Add(float64(prefix.Stable))
		r.stableRatio.Observe(float64(prefix.Stable) / float64(prefix.Bytes))
	}
	if prefix.Cause != "" {
		r.all.breaks.WithLabelValues(r.name, string(prefix.Cause)).Inc()
	}
	r.marked.Add(float64(marked))
}

// Reply records what the provider reported. A count that it left out makes no series.
func (r *Route) Reply(version string, got *reply.Reply) {
	add := func(kind string, count reply.Count) {
		if count.Reported {
			r.tokens.get(tokenKind{version, kind}).Add(float64(count.N))
		}
	}
	add("input", got.Usage.Input)
	add("cached", got.Usage.Cached)
	add("cache_write", got.Usage.CacheWrite)
	add("output", got.Usage.Output)
	for _, reason := range got.Dropped {
		r.all.dropped.WithLabelValues(r.name, reason).Inc()
	}
}

// Overhead records the time that preparing a chat request took.
func (r *Route) Overhead(d time.Duration) { r.overhead.Observe(d.Seconds()) }

// FirstByte records the wait for a chat reply's headers.
func (r *Route) FirstByte(d time.Duration) { r.firstByte.Observe(d.Seconds()) }

// Cut counts a reply that side, "client" or "upstream", broke off.
func (r *Route) Cut(side string) { r.all.cut.WithLabelValues(r.name, side).Inc() }

// Recovered counts a request that was sent a second time.
func (r *Route) Recovered() { r.recovered.Inc() }

// StoreError counts a request that a store failed.
func (r *Route) StoreError() { r.storeErrors.Inc() }

// counters remembers the series that find has looked up.
type counters[K comparable] struct {
	find  func(K) prometheus.Counter
	mu    sync.RWMutex
	known map[K]prometheus.Counter
}

func (c *counters[K]) get(key K) prometheus.Counter {
	c.mu.RLock()
	counter := c.known[key]
	c.mu.RUnlock()
	if counter != nil {
		return counter
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known == nil {
		c.known = map[K]prometheus.Counter{}
	}
	c.known[key] = c.find(key)
	return c.known[key]
}
