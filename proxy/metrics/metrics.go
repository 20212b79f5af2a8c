// Package metrics holds the proxy's Prometheus metrics.
//
// Every label value comes from the configuration or from a fixed set, so no
// client can make the number of series grow.
package metrics

import (
	"net/http"
	"runtime"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Metrics is one server's registry. It is safe for concurrent use, except
// that Loaded and ReloadFailed must not overlap.
type Metrics struct {
	registry *prometheus.Registry

	requests, cut, tokens, dropped, recovered, storeErrors       *prometheus.CounterVec
	prefixBytes, stableBytes, breaks, marked, reloads, summaries *prometheus.CounterVec
	promptBytes, promptTokens, stableRatio                       *prometheus.HistogramVec
	overhead, firstByte                                          *prometheus.HistogramVec
	promptInfo                                                   *prometheus.GaugeVec
	reloadOK, reloadTime                                         prometheus.Gauge

	versions []Prompt // what promptInfo shows
}

// A Prompt is a version that a route gives to new conversations.
type Prompt struct{ Route, Version string }

// New registers every metric. inFlight counts the requests being served, and storeUp probes the stores.
func New(version string, inFlight, storeUp func() float64) *Metrics {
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
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "preface_store_up", Help: "1 if every store answered this scrape within memory.deadline."}, storeUp)
	m := &Metrics{
		registry: registry,

		requests:    counter("requests_total", "Requests, by the status that the client got.", "route", "api", "code"),
		cut:         counter("replies_cut_total", "Replies that began and did not end, by the side that stopped.", "route", "side"),
		tokens:      counter("upstream_tokens_total", "Tokens as the provider reported them; input includes cached and cache_write.", "route", "version", "kind"),
		dropped:     counter("reasoning_dropped_total", "The provider's reports of reasoning that it dropped.", "route", "reason"),
		recovered:   counter("recovered_total", "Requests sent again after the provider refused reasoning bound to another prefix.", "route"),
		storeErrors: counter("store_errors_total", "Requests that went on without a store, which failed or was too slow.", "route"),
		summaries:   counter("summaries_total", "Attempts to have a model summarise older turns.", "route", "result"),
		prefixBytes: counter("prefix_bytes_total", "Prompt bytes sent.", "route"),
		stableBytes: counter("prefix_stable_bytes_total", "Prompt bytes that repeat an earlier request's prefix.", "route"),
		breaks:      counter("prefix_breaks_total", "Requests that changed their conversation's prefix.", "route", "cause"),
		marked:      counter("tool_results_marked_total", "Tool results put in markers; one that is sent again counts again.", "route"),
		reloads:     counter("config_reloads_total", "Attempts to reload the configuration.", "result"),

		promptBytes:  histogram("prompt_bytes", "Size of each non-empty layer of a request's prompt.", prometheus.ExponentialBuckets(64, 4, 10), "route", "layer"),
		promptTokens: histogram("prompt_tokens", "Estimated tokens in each non-empty layer of a request's prompt.", prometheus.ExponentialBuckets(16, 4, 10), "route", "layer"),
		stableRatio:  histogram("prefix_stable_ratio", "Share of a request's prompt that repeats an earlier prefix.", []float64{0, .1, .25, .5, .75, .9, .95, .99, 1}, "route"),
		overhead: histogram("overhead_seconds", "Time from a chat request's last byte until it is ready to send.",
			[]float64{25e-6, 50e-6, 100e-6, 250e-6, 500e-6, .001, .0025, .005, .01, .025, .1, .5, 2.5}, "route"),
		firstByte: histogram("upstream_first_byte_seconds", "Time from sending a chat request to its reply's headers.",
			[]float64{.01, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 180, 600}, "route"),

		promptInfo: gauge("prompt_info", "Always 1; the labels name each route's current prompt version, and its canary.", "route", "version"),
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

// Loaded records a configuration coming into use, with its routes' prompts.
func (m *Metrics) Loaded(versions []Prompt) {
	if m.versions != nil {
		m.reloads.WithLabelValues("success").Inc()
	}
	for _, p := range versions {
		m.promptInfo.WithLabelValues(p.Route, p.Version).Set(1)
	}
	for _, p := range m.versions {
		if !slices.Contains(versions, p) {
			m.promptInfo.DeleteLabelValues(p.Route, p.Version)
		}
	}
	m.versions = versions
	m.reloadOK.Set(1)
	m.reloadTime.SetToCurrentTime()
}

// Summary counts an attempt at a summary.
func (m *Metrics) Summary(route string, ok bool) {
	result := "failure"
	if ok {
		result = "success"
	}
	m.summaries.WithLabelValues(route, result).Inc()
}

// ReloadFailed records a configuration that was refused.
func (m *Metrics) ReloadFailed() {
	m.reloads.WithLabelValues("failure").Inc()
	m.reloadOK.Set(0)
}
