package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/preface/preface/inject"
)

func TestARouteOverridesMemoryFieldByField(t *testing.T) {
	cfg := mustLoad(t, `
upstream: echo
postgres: postgres://file/db
memory:
  recall: 5
  retention: 90d
  extract: {model: small}
  summary: {model: small}
  profile_query: select name from people where id = $1
routes:
  - name: a
    match: {prefix: /a}
    memory: {capture: off, extract: off, summary: {keep_turns: 2}, profile_query: {query: "select $1", url_env: CRM}}
`, Flags{Redis: "redis://flag"}, "CRM", "postgres://crm/db", "PREFACE_POSTGRES", "postgres://app:hunter2@env/db", "PREFACE_REDIS", "redis://env")
	want := Memory{5, 2000, "explicit", "select name from people where id = $1", "postgres://app:hunter2@env/db", "small", Summary{"small", 10}, 500 * time.Millisecond}
	equal(t, "the top level", cfg.Routes[1].Memory, want)
	want.Capture, want.Extract, want.Summary.KeepTurns, want.ProfileQuery, want.ProfileDatabase = "off", "", 2, "select $1", "postgres://crm/db"
	equal(t, "the route", cfg.Routes[0].Memory, want)
	equal(t, "redis", cfg.Redis, "redis://flag")
	equal(t, "retention", cfg.Retention, 90*24*time.Hour)
	if printed := fmt.Sprintf("%+v %+v", cfg, cfg.Routes[1]); strings.Contains(printed, "hunter2") {
		t.Errorf("the password prints: %s", printed)
	}
}

func TestAnEmbeddingsURLIsCompletedAsAnSDKWould(t *testing.T) {
	for given, want := range map[string]string{
		"http://h:1":                  "http://h:1/v1/embeddings",
		"http://h/v1/":                "http://h/v1/embeddings",
		"http://h/v1beta/openai":      "http://h/v1beta/openai/embeddings",
		"http://h/d/x/embeddings?v=1": "http://h/d/x/embeddings?v=1",
	} {
		cfg := mustLoad(t, `memory: {embeddings: {model: m, url: "`+given+`"}}`, Flags{Upstream: "echo"})
		equal(t, given, cfg.Embeddings.URL.String(), want)
	}
}

func TestACanarysWeightIsAFractionOrAPercentage(t *testing.T) {
	const refused = -1
	for written, want := range map[string]float64{
		"0.1": 0.1, ".5": 0.5, "10%": 0.1, `"25 %"`: 0.25, "0.5%": 0.005, "100%": 1, "1.0": 1, "0": 0,
		"1": refused, "10": refused, "1.5": refused, "101%": refused, `"0,1"`: refused, "-0.1": refused, "NaN": refused, "1/10": refused, `""`: refused,
	} {
		got := float64(refused)
		if cfg, err := tryLoad(t, "prompt: {canary: {role: New., weight: "+written+"}}", Flags{Upstream: "echo"}); err == nil {
			got = cfg.Routes[0].CanaryWeight
		}
		equal(t, written, got, want)
	}
}

func TestACanaryOverridesItsOwnLevelAndYieldsToARoute(t *testing.T) {
	cfg := mustLoad(t, `
prompt:
  canary: {weight: 10%, role: New.}
  role: Old.
  output: Short.
routes:
  - {name: inherits, match: {prefix: /a}, prompt: {output: Long.}}
  - {name: beats, match: {prefix: /b}, prompt: {role: Mine.}}
  - {name: own, match: {prefix: /c}, prompt: {canary: {weight: 50%, output: Terse.}, role: Mine.}}
  - {name: none, match: {prefix: /d}, prompt: {canary: off}}
`, Flags{Upstream: "echo"})
	for i, want := range []*inject.Spec{{Role: "New.", Output: "Long."}, nil, {Role: "Mine.", Output: "Terse."}, nil, {Role: "New.", Output: "Short."}} {
		r := cfg.Routes[i]
		if (r.Canary == nil) != (want == nil) || want != nil && r.Canary.Version() != version(t, *want) {
			t.Errorf("route %s has the wrong canary, want %+v", r.Name, want)
		}
	}
	equal(t, "the usual prompt", cfg.Routes[4].Policy.Prompt.Version(), version(t, inject.Spec{Role: "Old.", Output: "Short."}))
	equal(t, "warnings", cfg.Warnings, nil)

	cfg = mustLoad(t, "prompt: {canary: {weight: 10%}}", Flags{Upstream: "echo"})
	equal(t, "warnings", cfg.Warnings, []string{"prompt.canary changes nothing in the prompt"})
}
