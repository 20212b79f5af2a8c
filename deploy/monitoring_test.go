//go:build linux

package deploy

import (
	"fmt"
	"math"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestAlertsFireWhenTheyShould(t *testing.T) {
	t.Parallel()
	x := need(t, "promtool")
	x.run(t, "promtool", "check", "rules", "--lint-fatal", "monitoring/alerts.yaml")
	x.run(t, "promtool", "test", "rules", "monitoring/alerts_test.yaml")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, "monitoring/alerts.yaml"), -1) {
		contains(t, read(t, "monitoring/alerts_test.yaml"), "alertname: "+alert[1])
	}
}

func TestPrometheusAnswersEveryDashboardQuery(t *testing.T) {
	t.Parallel()
	x := need(t, "promtool", "prometheus")
	config := write(t, filepath.Join(t.TempDir(), "preface.yaml"), withProvider(t, read(t, exampleConfig)))
	s := serve(t, preface(t, []string{"serve", "--config", config, "--data=.", "--listen=127.0.0.1:0", "--admin=127.0.0.1:0"}, nil))
	conversations := 0
	converse := func() {
		conversations++
		turn := func(model, messages string) {
			s.call(t, "http://127.0.0.1:8484/v1/chat/completions", fmt.Sprintf(`{"model":%q,"messages":[%s]}`, model, messages),
				"X-Preface-Conversation", fmt.Sprint(conversations))
		}
		const first, more = `{"role":"user","content":"Hello"}`, `,{"role":"assistant","content":"Hi"},{"role":"user","content":"More"}`
		turn("m", first)
		turn("m", first+more)
		turn("another", first+more+more) // a break
	}
	converse()
	metrics := s.call(t, "http://127.0.0.1:8485/metrics", "")
	x.pipe(t, metrics, "promtool", "check", "metrics")
	for _, use := range regexp.MustCompile(`(preface_\w+)[\[{ ]`).FindAllStringSubmatch(read(t, "monitoring/alerts.yaml"), -1) {
		if name := use[1]; !strings.Contains(metrics, "\n"+name+"{") && !strings.Contains(metrics, "\n"+name+" ") {
			t.Errorf("the alerts use %s, which preface does not export", name)
		}
	}

	addr := freeAddr(t)
	x.start(t, "prometheus", "--web.listen-address="+addr, "--storage.tsdb.path="+filepath.Join(x.home, "tsdb"),
		"--config.file="+write(t, filepath.Join(x.home, "prometheus.yaml"),
			fmt.Sprintf("scrape_configs: [{job_name: preface, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]", s.Admin)))
	variables := strings.NewReplacer("$job", "preface", "$route", "default", "$__rate_interval", "5m")
	// answer returns the first value of a query whose series all have a number, and the labels named.
	answer := func(query string, labels ...string) (value float64, err error) {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+addr+"/api/v1/query?query="+url.QueryEscape(variables.Replace(query)), nil)
		reply, err := fetch(req)
		series := gjson.Get(reply, "data.result").Array()
		if err != nil {
			return 0, err
		}
		ok := len(series) > 0
		for _, one := range series {
			n := one.Get("value.1").Float()
			ok = ok && !math.IsNaN(n) && !math.IsInf(n, 0)
			for _, label := range labels {
				ok = ok && one.Get("metric."+label).Exists()
			}
		}
		if !ok {
			return 0, fmt.Errorf("%s gives %s", query, reply)
		}
		return series[0].Get("value.1").Float(), nil
	}

	dashboard := gjson.Parse(read(t, "monitoring/dashboard.json"))
	values := map[string]float64{}
	for _, target := range dashboard.Get("panels.#.targets|@flatten").Array() {
		legend := target.Get("legendFormat").Str
		var labels []string
		for _, label := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(legend, -1) {
			labels = append(labels, label[1])
		}
		eventually(t, func() (err error) {
			converse()
			values[legend], err = answer(target.Get("expr").Str, labels...)
			return err
		})
	}
	// The provider reports 60 of every 100 tokens as cached. A scrape may fall between the two counts.
	if math.Abs(values["cached"]-0.6) > 0.15 || values["stable"] <= 0 || values["stable"] > 1 || values["store down"]+values["reload failed"] != 0 {
		t.Errorf("the dashboard shows %v", values)
	}
	for _, query := range dashboard.Get(`templating.list.#(type=="query")#.query`).Array() {
		parts := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(query.Str)
		_, err := answer(parts[1], parts[2])
		must(t, err)
	}
}

func TestTheCachedShareLeavesOutProvidersThatReportNone(t *testing.T) {
	t.Parallel()
	x := need(t, "promtool")
	query := gjson.Get(read(t, "monitoring/dashboard.json"), `panels.0.targets.#(legendFormat=="cached").expr`).Str
	x.run(t, "promtool", "test", "rules", write(t, filepath.Join(x.home, "test.yaml"), fmt.Sprintf(`
tests:
  - interval: 1m
    input_series:
      - {series: 'preface_upstream_tokens_total{job="j", route="a", kind="input"}', values: 0+120x10}
      - {series: 'preface_upstream_tokens_total{job="j", route="a", kind="cached"}', values: 0+60x10}
      - {series: 'preface_upstream_tokens_total{job="j", route="silent", kind="input"}', values: 0+600x10}
    promql_expr_test:
      - {expr: %q, eval_time: 10m, exp_samples: [{labels: "{}", value: 0.5}]}
`, strings.NewReplacer("$job", "j", "$route", "a|silent", "$__rate_interval", "5m").Replace(query))))
}
