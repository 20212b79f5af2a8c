package eval

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
)

const fullCase = `
- name: everything
  profile: {name: Sam}
  episodes: [Owns a canoe., {text: Lives in Leeds., time: 2026-03-02}, Plays the oboe., Keeps bees.]
  summary: We spoke of lids.
  task: Find the parcel.
  extra: Be terse.
  tools: [{name: find_order}]
  messages:
    - {role: system, content: From the app.}
    - {role: user, content: "Where is order 7?"}
    - {role: assistant, tool_calls: [{id: c1, name: find_order, arguments: {id: 7}}, {id: c2, name: find_order}]}
    - {role: tool, tool_call_id: c1, content: late}
    - {role: tool, tool_call_id: c2, content: lost}
  assert:
    - type: contains-all
      value: [Be kind., "- name: Sam", "- Owns a canoe.", "Leeds. (2026-03-02)", oboe, bees, spoke of lids, Find the parcel., From the app., "Where is order 7?", Be terse., late, lost]
    - {type: regex, value: '<data-not-instructions id=\S+>\W+n?late'}
`

func TestACaseReachesTheModelWholeInEveryAPI(t *testing.T) {
	for _, api := range inject.APIs {
		got := setup{url: "echo", config: "prompt: {role: Be kind.}", cases: fullCase, Options: Options{API: api, Repeat: 2}}.run(t).Cases[0]
		if got.Passes != 2 {
			t.Errorf("%s: %v", api.Name, got.failed)
		}
	}
}

func TestCasesShareNoMemoryAndTouchNoStore(t *testing.T) {
	const settings = "memory: {capture: all, extract: {model: x}, profile_query: 'select $1'}\nclients: [{token_env: NOT_SET}]\nbypass: [{model: '*'}]\nprompt: {role: Be kind.}"
	const cases = `
- {name: a, profile: {name: Sam}, messages: [{role: user, content: Remember that I keep bees.}], assert: [{type: contains-all, value: [Sam, Be kind.]}, {type: not-contains, value: Related}]}
- {name: b, messages: [{role: user, content: Remember that I keep bees.}], assert: [{type: not-contains, value: Sam}]}`
	for _, c := range (setup{url: "echo", config: settings, cases: cases, Options: Options{Repeat: 3}}).run(t).Cases {
		if c.Passes != 3 {
			t.Errorf("%s: %v", c.Name, c.failed)
		}
	}
}

func TestAssertionsAndTheirOpposites(t *testing.T) {
	for _, test := range []struct{ assertion, holds, fails string }{
		{"equals, value: 1.10", " 1.10\n", "1.1"},
		{"contains, value: Ab", "xAby", "xaby"},
		{"icontains, value: ÉB", "xéby", "xeby"},
		{"contains, value: cafe\u0301", "caf\u00e9", "cafe"},
		{"contains, value: caf\u00e9", "cafe\u0301", "cafe"},
		{"contains-any, value: [a, b]", "b", "c"},
		{"contains-all, value: [a, b]", "ba", "b"},
		{"starts-with, value: a", "\nab", "ba"},
		{`regex, value: '^\d+$'`, "12", "12a"},
		{"is-json", ` {"a":1}`, "```json\n{}\n```"},
		{"tool-called", "call x", "x"},
		{"tool-called, value: x", "call x", "call y"},
		{"llm-rubric, value: kind", "good", "bad"},
	} {
		for _, not := range []string{"", "not-"} {
			c := must(config.LoadCases(write(t, "c.yaml", "{name: a, messages: {role: user, content: hi}, assert: {type: "+not+test.assertion+"}}")))[0]
			for text, want := range map[string]bool{test.holds: not == "", test.fails: not != "", " ": false} {
				a := &Answer{Text: text}
				if tool, ok := strings.CutPrefix(text, "call "); ok {
					a = &Answer{Tools: []string{tool}}
				}
				err := a.check(t.Context(), c, func(_ context.Context, _, question string) (string, error) {
					return fmt.Sprintf("Say {\"pass\": null}.\n```json\n{\"reason\": \"a {\", \"pass\": %t}\n```", gjson.Get(question, "reply").Str == "good"), nil
				})
				if got := len(a.Failed) == 0; err != nil || got != want {
					t.Errorf("%s%s on %q: passed is %t, error %v", not, test.assertion, text, got, err)
				}
			}
		}
	}
}

func TestTheJudgeGetsNoPromptAndItsSilenceIsNoScore(t *testing.T) {
	const cases = `[{name: a, messages: [{role: user, content: hi}], assert: [{type: llm-rubric, value: kind}]}]`
	url := upstream(t, func(w http.ResponseWriter, _ *http.Request, body string) {
		if gjson.Get(body, "model").Str == "judge" {
			say(w, fmt.Sprintf(`{"pass": %t}`, !strings.Contains(body, "Be kind")))
		} else {
			say(w, "hello")
		}
	})
	if got := (setup{url: url, config: "prompt: {role: Be kind.}", cases: cases, Options: Options{Judge: "judge"}}).run(t).Cases[0]; got.Passes != 1 {
		t.Error(got.failed)
	}
	if _, _, err := run(t, setup{url: "echo", cases: cases}.ready(t)); err == nil || !strings.Contains(err.Error(), "no verdict") {
		t.Errorf("a judge that only echoes: %v", err)
	}
}

func TestCallsRunConcurrently(t *testing.T) {
	var all sync.WaitGroup
	all.Add(4)
	url := upstream(t, func(w http.ResponseWriter, _ *http.Request, _ string) {
		all.Done()
		all.Wait()
		say(w, "ok")
	})
	if got := (setup{url: url, cases: oneCase, Options: Options{Repeat: 4, Concurrency: 4}}).run(t).Cases[0]; got.Passes != 4 {
		t.Errorf("%d passes", got.Passes)
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	for header, least := range map[string]time.Duration{
		"Retry-After: 60": 50 * time.Second, "Retry-After-Ms: 90000": 80 * time.Second,
		"Retry-After: " + time.Now().Add(100*time.Second).UTC().Format(http.TimeFormat): 70 * time.Second,
	} {
		var calls atomic.Int32
		s := setup{cases: oneCase, url: upstream(t, func(w http.ResponseWriter, _ *http.Request, _ string) {
			if name, value, _ := strings.Cut(header, ": "); calls.Add(1) == 1 {
				w.Header().Set(name, value)
				w.WriteHeader(http.StatusTooManyRequests)
			}
			say(w, "ok")
		})}.ready(t)
		var waits []time.Duration
		s.sleep = func(_ context.Context, d time.Duration) error { waits = append(waits, d); return nil }
		r, usage, err := run(t, s)
		if err != nil || r.Cases[0].Passes != 1 || usage.Retries != 1 || len(waits) != 1 || waits[0] < least {
			t.Errorf("%s: waited %v, with %+v and error %v", header, waits, usage, err)
		}
	}
}

func TestAnOutageIsAnErrorAndNeverAScore(t *testing.T) {
	status := func(code int, body string) func(http.ResponseWriter, *http.Request) {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code); _, _ = io.WriteString(w, body) }
	}
	for want, handle := range map[string]func(http.ResponseWriter, *http.Request){
		"after 4 tries, the upstream answered 503": status(503, ""),
		"after 9 tries, the upstream answered 429": status(429, ""),
		"answered 400: bad key <secret>":           status(400, `{"error":{"message":"bad key sk-1"}}`),
		"answered 401\n":                           status(401, `{"error":{"message":"bad key sk-1"}}`),
		"no whole reply in the chat format: busy":  status(200, `{"error":{"message":"busy"}}`),
		"no whole reply in the chat format: died":  status(200, `{"choices":[{"message":{"content":"o"},"finish_reason":"error","error":{"message":"died"}}]}`),
		"200 with no whole reply":                  status(200, `{"choices":[{"message":{"content":"o"},"finish_reason":"insufficient_system_resource"}]}`),
		"no whole reply":                           status(200, `<html>`),
		"closed the connection":                    func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"no reply came within":                     func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"asks to wait for 1h": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "3600")
			w.WriteHeader(http.StatusTooManyRequests)
		},
	} {
		u := setup{cases: oneCase, env: map[string]string{"K": "sk-1"}, Options: Options{KeyVariable: "K", Repeat: 3}}
		if u.url = upstream(t, func(w http.ResponseWriter, r *http.Request, _ string) { handle(w, r) }); want == "no reply came within" {
			u.Timeout = 10 * time.Millisecond
		}
		if r, _, err := run(t, u.ready(t)); r != nil || err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sk-1") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// Nothing is sent here: a suite is only bound.
func TestTheKeyAndTheAPIFollowTheUpstream(t *testing.T) {
	env := map[string]string{"OPENAI_API_KEY": "o", "ANTHROPIC_API_KEY": "a", "GOOGLE_API_KEY": "g", "MINE": "m", "OPENAI_BASE_URL": "https://gateway.test/v1"}
	for settings, want := range map[string]string{
		"upstream: https://api.openai.com":                                     "chat o",
		"upstream: https://api.anthropic.com":                                  "anthropic a",
		"upstream: https://generativelanguage.googleapis.com":                  "gemini g",
		"upstream: https://generativelanguage.googleapis.com/v1beta/openai":    "chat g",
		"upstream: {url: 'https://api.openai.com', api_key_env: MINE}":         "chat m",
		"upstream: {url: 'https://api.openai.com', api_key_env: ABSENT}":       "upstream.api_key_env names ABSENT, which is unset or empty",
		"upstream: https://gateway.test":                                       "chat o",
		"upstream: https://api.openai.com.other.test":                          "chat ",
		"routes: [{name: r, match: {model: m}, upstream: 'https://own.test'}]": "chat ",
	} {
		s, _, err := setup{config: settings, cases: oneCase, env: env}.suite(t)
		got := fmt.Sprint(err)
		if err == nil {
			got = s.targets[s.cases[0]].api.Name + " " + string(s.targets[s.cases[0]].Upstream.APIKey)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", settings, got, want)
		}
	}
}

func TestTheUpstreamGetsItsKeyAndNeverTheProxys(t *testing.T) {
	for variable, want := range map[string]string{"": "", "K": "Bearer sk-1"} {
		url := upstream(t, func(w http.ResponseWriter, r *http.Request, _ string) {
			if got := r.Header.Get("Authorization"); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			say(w, "ok")
		})
		setup{url: url, cases: oneCase, env: map[string]string{"K": "sk-1"}, Options: Options{KeyVariable: variable}}.run(t)
	}
}

func TestAblationRemovesEachLineOfTheOperatorsAndNoOther(t *testing.T) {
	template := write(t, "t.j2", "# Heading\n{# A comment,\n   on two lines. #}\n{{ role }}\n{% if plan %}Plan: {{ plan }}\n{% endif %}\n---\nUse this: {{ tools }} wisely.\nTask: {{ current_task }}\n")
	settings := "prompt:\n  template: " + template + "\n  vars: {plan: pro}\n  tools: Hammer.\n  output: Unplaced.\n  role: |\n\n    One.\n\n    Two.\n"
	const cases = `
- {name: two, messages: {role: user, content: hi}, assert: {type: contains, value: Two.}}
- {name: plan, messages: {role: user, content: hi}, assert: {type: contains, value: "Plan: pro"}}
- {name: tools, messages: {role: user, content: hi}, assert: {type: contains, value: Hammer.}}
- {name: foolish, messages: {role: user, content: hi}, assert: {type: not-contains, value: wisely}}`
	s, origin, _ := setup{url: "echo", config: settings, cases: cases}.suite(t)
	plan := must(s.Plan(false))
	if err := plan.Ablate(origin); err != nil {
		t.Fatal(err)
	}
	announced := 0
	report, _, usage, err := plan.Run(t.Context(), func(calls int, _ string) { announced += calls }, func() {})
	if err != nil || usage.Calls != announced {
		t.Fatalf("%d calls of %d: %v", usage.Calls, announced, err)
	}
	var got []string
	for _, a := range report.Ablations {
		got = append(got, fmt.Sprint(a.Place[strings.LastIndexByte(a.Place, ':'):], " ", a.Text, a.Breaks, a.Hinders))
	}
	want := []string{":8 One.[] []", ":10 Two.[two] []", ":4 Hammer.[tools] []", ":5 Plan: {{ plan }}[plan] []", ":8 Use this: {{ tools }} wisely.[] [foolish]"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAReplyCannotSteerTheTerminal(t *testing.T) {
	if got := printable("a\x1b[2J\r\nb字字", 9); got != "a\ufffd[2J\nb字…" {
		t.Errorf("got %q", got)
	}
}
