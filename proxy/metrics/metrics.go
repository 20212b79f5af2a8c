// Package metrics holds the proxy's Prometheus metrics.
//
// Every label value comes from the configuration or from a fixed set, so no
// client can make the number of series grow.
package metrics

import (
	"net/http"
	"runtime"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Metrics is one server's registry. It is safe for concurrent use, except
// that Loaded and ReloadFailed must not overlap.
type Metrics struct {
	registry *prometheus.Registry

	requests, cut, tokens, dropped, recovered, ledgerErrors *prometheus.CounterVec
	prefixBytes, stableBytes, breaks, marked, reloads       *prometheus.CounterVec
	promptBytes, promptTokens, stableRatio                  *prometheus.HistogramVec
	overhead, firstByte                                     *prometheus.HistogramVec
	promptInfo                                              *prometheus.GaugeVec
	reloadOK, reloadTime                                    prometheus.Gauge

	versions map[string]string // what promptInfo shows, by route
}

// New registers every metric. inFlight counts the requests being served.
func New(version string, inFlight func() float64) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: "preface_" + name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return with.NewGaugeVec(prometheus.GaugeOpts{Name: "preface_" + name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return with.NewHistogramVec(prometheus.HistogramOpts{Name: "preface_" + name, Help: help, Buckets: buckets}, labels)
	}

	gauge("build_info", "Always 1; the labels name the build.", "version", "goversion").WithLabelValues(version, runtime.Version()).Set(1)
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "preface_requests_in_flight", Help: "Requests, streams and tunnels now open."}, inFlight)
	m := &Metrics{
		registry: registry,

		requests:     counter("requests_total", "Requests, by the status that the client got.", "route", "api", "code"),
		cut:          counter("replies_cut_total", "Replies that began and did not end, by the side that stopped.", "route", "side"),
		tokens:       counter("upstream_tokens_total", "Tokens as the provider reported them; input includes cached and cache_write.", "route", "version", "kind"),
		dropped:      counter("reasoning_dropped_total", "The provider's reports of reasoning that it dropped.", "route", "reason"),
		recovered:    counter("recovered_total", "Requests sent again after the provider refused reasoning bound to another prefix.", "route"),
		ledgerErrors: counter("ledger_errors_total", "Times that a request went on without the ledger.", "route"),
		prefixBytes:  counter("prefix_bytes_total", "Prompt bytes sent.", "route"),
		stableBytes:  counter("prefix_stable_bytes_total", "Prompt bytes that repeat an earlier request's prefix.", "route"),
		breaks:       counter("prefix_breaks_total", "Requests that changed their conversation's prefix.", "route", "cause"),
		marked:       counter("tool_results_marked_total", "Tool results put in markers; one that is sent again counts again.", "route"),
		reloads:      counter("config_reloads_total", "Attempts to reload the configuration.", "result"),

		promptBytes:  histogram("prompt_bytes", "Size of each non-empty layer of a request's prompt.", prometheus.ExponentialBuckets(64, 4, 10), "route", "layer"),
		promptTokens: histogram("prompt_tokens", "Estimated tokens in each non-empty layer of a request's prompt.", prometheus.ExponentialBuckets(16, 4, 10), "route", "layer"),
		stableRatio:  histogram("prefix_stable_ratio", "Share of a request's prompt that repeats an earlier prefix.", []float64{0, .1, .25, .5, .75, .9, .95, .99, 1}, "route"),
		overhead: histogram("overhead_seconds", "Time from a chat request's last byte until it is ready to send.",
			[]float64{25e-6, 50e-6, 100e-6, 250e-6, 500e-6, .001, .0025, .005, .01, .025, .1, .5, 2.5}, "route"),
		firstByte: histogram("upstream_first_byte_seconds", "Time from sending a chat request to its reply's headers.",
			[]float64{.01, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 180, 600}, "route"),

		promptInfo: gauge("prompt_info", "Always 1; the labels name each route's current prompt version.", "route", "version"),
		reloadOK:   gauge("config_last_reload_successful", "1 if the last attempt to load the configuration worked.").WithLabelValues(),
		reloadTime: gauge("config_last_reload_success_timestamp_seconds", "When the configuration in use was loaded.").WithLabelValues(),
	}
	m.reloads.WithLabelValues("success")
	m.reloads.WithLabelValues("failure")
	return m
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// Gatherer gives the metrics as values.
func (m *Metrics) Gatherer() prometheus.Gatherer { return m.registry }

// Loaded records a configuration coming into use, with its prompt version for each route.
func (m *Metrics) Loaded(versions map[string]string) {
	if m.versions != nil {
		m.reloads.WithLabelValues("success").Inc()
	}
	for route, version := range versions {
		m.promptInfo.WithLabelValues(route, version).Set(1)
	}
	for route, version := range m.versions {
		if versions[route] != version {
			m.promptInfo.DeleteLabelValues(route, version)
		}
	}
	m.versions = versions
	m.reloadOK.Set(1)
	m.reloadTime.SetToCurrentTime()
}

// ReloadFailed records a configuration that was refused.
func (m *Metrics) ReloadFailed() {
	m.reloads.WithLabelValues("failure").Inc()
	m.reloadOK.Set(0)
}
