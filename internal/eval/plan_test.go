package eval

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/preface/preface/inject"
)

func carryOut(t *testing.T, p *Plan) (*Report, error) {
	report, _, _, err := p.Run(t.Context(), func(int, string) {}, func() {})
	return report, err
}

func TestNothingButEmptyRepliesIsNoScore(t *testing.T) {
	url := upstream(t, func(w http.ResponseWriter, _ *http.Request, _ string) { say(w, "") })
	if _, err := carryOut(t, must(setup{url: url, cases: oneCase}.ready(t).Plan(false))); err == nil || !strings.Contains(err.Error(), "every reply was empty") {
		t.Errorf("got %v", err)
	}
}

func TestARefusalIsTheReply(t *testing.T) {
	for api, body := range map[*inject.API]string{
		inject.Chat:      `{"choices":[{"message":{"content":null,"refusal":"ok"}}]}`,
		inject.Responses: `{"status":"completed","output":[{"type":"reasoning"},{"type":"message","content":[{"type":"refusal","refusal":"ok"}]}]}`,
	} {
		url := upstream(t, func(w http.ResponseWriter, _ *http.Request, _ string) { _, _ = io.WriteString(w, body) })
		if got := (setup{url: url, cases: oneCase, Options: Options{API: api}}).run(t).Cases[0]; got.Passes != 1 {
			t.Errorf("%s: %v", api.Name, got.failed)
		}
	}
}

func TestAKeyInAHeaderOrTheQueryStaysOutOfErrors(t *testing.T) {
	url := upstream(t, func(w http.ResponseWriter, r *http.Request, _ string) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"error":"%s %s"}`, r.Header.Get("X-Gateway"), r.URL.RawQuery)
	})
	settings := "upstream: {url: '" + url + "/v1?code=0123456789abcdef', headers: {X-Gateway: Bearer fedcba9876543210}}"
	if _, _, err := run(t, setup{config: settings, cases: oneCase}.ready(t)); err == nil || !strings.HasSuffix(err.Error(), "Bearer <secret> code=<secret>") {
		t.Errorf("got %v", err)
	}
}

// fickleCases has one case that needs a rule, and one that passes every other time.
const fickleCases = `
- {name: ruled, messages: {role: user, content: hi}, assert: {type: equals, value: ok}}
- {name: fickle, messages: {role: user, content: toss}, assert: {type: equals, value: ok}}`

func fickleModel(t *testing.T) string {
	var tosses atomic.Int32
	return upstream(t, func(w http.ResponseWriter, _ *http.Request, body string) {
		ok := strings.Contains(body, "Say ok.")
		if strings.Contains(body, "toss") {
			ok = tosses.Add(1)%2 == 0
		}
		say(w, map[bool]string{true: "ok", false: "no"}[ok])
	})
}

func TestNoiseInAnotherCaseDoesNotMakeANeededLineLookIdle(t *testing.T) {
	s, origin, _ := setup{url: fickleModel(t), config: `prompt: {role: "Say ok.\nBe tall."}`, cases: fickleCases, Options: Options{Repeat: 3}}.suite(t)
	plan := must(s.Plan(false))
	if err := plan.Ablate(origin); err != nil {
		t.Fatal(err)
	}
	if lines := must(carryOut(t, plan)).Ablations; !slices.Equal(lines[0].Breaks, []string{"ruled"}) || len(lines[1].Breaks) > 0 {
		t.Errorf("got %q and %q", lines[0].Breaks, lines[1].Breaks)
	}
}

func TestOneRunAgainstARepeatedBaselineCatchesACollapse(t *testing.T) {
	url := fickleModel(t)
	baseline := setup{url: url, config: "prompt: {role: Say ok.}", cases: fickleCases, Options: Options{Repeat: 5}}.run(t)
	plan := must(setup{url: url, cases: fickleCases}.ready(t).Plan(false))
	if err := plan.CompareWith("b", baseline); err != nil {
		t.Fatal(err)
	}
	if report := must(carryOut(t, plan)); report.Cases[0].Status != Worse || report.Cases[1].Status == Worse {
		t.Errorf("got %s and %s", report.Cases[0].Status, report.Cases[1].Status)
	}
}
