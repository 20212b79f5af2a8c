package analyze

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
)

func load(t testing.TB, yaml string) *config.Config {
	t.Helper()
	file := filepath.Join(t.TempDir(), "preface.yaml")
	if err := os.WriteFile(file, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Load(config.Flags{Config: file, Offline: true}, func(string) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func run(t testing.TB, yaml, log string) *Report {
	t.Helper()
	report, err := Run(t.Context(), load(t, yaml), strings.NewReader(log), "")
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func quoted(s string) string {
	b, _ := json.Marshal(s)
	return string(b)
}

// bodies give a request in each API, from its system text and its alternating messages.
var bodies = map[string]func(system string, messages []string) string{
	"chat": func(system string, messages []string) string {
		return `{"model":"m","messages":[{"role":"system","content":` + quoted(system) + `},` + turns(`{"role":%q,"content":%s}`, "assistant", messages) + `]}`
	},
	"anthropic": func(system string, messages []string) string {
		return `{"model":"m","system":` + quoted(system) + `,"messages":[` + turns(`{"role":%q,"content":%s}`, "assistant", messages) + `]}`
	},
	"responses": func(system string, messages []string) string {
		return `{"model":"m","instructions":` + quoted(system) + `,"input":[` + turns(`{"role":%q,"content":%s}`, "assistant", messages) + `]}`
	},
	"gemini": func(system string, messages []string) string {
		return `{"systemInstruction":{"parts":[{"text":` + quoted(system) + `}]},"contents":[` + turns(`{"role":%q,"parts":[{"text":%s}]}`, "model", messages) + `]}`
	},
}

func turns(format, assistant string, messages []string) string {
	var items []string
	for i, text := range messages {
		items = append(items, fmt.Sprintf(format, []string{"user", assistant}[i%2], quoted(text)))
	}
	return strings.Join(items, ",")
}

// interleaved logs conversations of six turns each, whose system text depends on the request's number.
func interleaved(api string, conversations int, system func(n int) string) string {
	var log strings.Builder
	history := make([][]string, conversations)
	for n := range 6 * conversations {
		h := &history[n%conversations]
		*h = append(*h, fmt.Sprint("question ", n))
		log.WriteString(bodies[api](system(n), *h) + "\n")
		*h = append(*h, strings.Repeat(fmt.Sprint("answer ", n, ". "), 100))
	}
	return log.String()
}

var policy = strings.Repeat("Follow the policy.\n", 50)

func TestAClockBreaksEveryTurnOnlyWithoutPreface(t *testing.T) {
	for api := range bodies {
		r := run(t, "{}", interleaved(api, 3, func(n int) string { return fmt.Sprintf("Hello.\nCurrent time: 10:00:%02d\n%s", n, policy) }))
		if got := r.Without.Breaks[inject.CauseClientSystem]["system:2"]; r.Requests != 18 || got != 15 || len(r.With.Breaks) > 0 {
			t.Errorf("%s: want 18 requests and 15 breaks at system:2, none with preface:\n%s", api, r)
		}
		if r.Without.StableShare() > 1 || r.With.StableShare() < 70 || !strings.Contains(r.String(), "would save about") {
			t.Errorf("%s: want almost nothing stable without preface, and most with it:\n%s", api, r)
		}
	}
}

func TestASteadyClientGainsNothing(t *testing.T) {
	r := run(t, "{}", interleaved("chat", 2, func(int) string { return policy }))
	if out := r.String(); !strings.Contains(out, "No conversation broke") || !strings.Contains(out, "would add about") {
		t.Errorf("want no breaks and no saving:\n%s", out)
	}
}

func TestTheSuggestedRuleEndsTheBreaks(t *testing.T) {
	for rule, system := range map[string]string{
		`{match: '^Open files:.*', as: fact}`:          "Hello.\nOpen files: a%d.go\n" + policy,
		`{match: '^It''s day \(.*', as: fact}`:         policy + "It's day (%d) of the trip",
		`{match: '^打开的文件：.*', as: fact}`:               "你好\r\n打开的文件：第%d章\r\n" + policy,
		`{after: '^Use these passages:', as: data}`:    policy + "Use these passages:\n\n%[1]d apples\n%[1]d pears",
		`{after: '^Search results follow:', as: data}`: policy + "Search results follow:\nSource: doc%[1]d\n%[1]d pears",
	} {
		log := interleaved("chat", 2, func(n int) string { return fmt.Sprintf(system, n) })
		out := run(t, "{}", log).String()
		_, yaml, _ := strings.Cut(out, "analyze again:\n")
		if !strings.Contains(yaml, rule+"  # 10 breaks") {
			t.Errorf("want the rule %s:\n%s", rule, out)
		} else if after := run(t, yaml, log); after.With.Breaks[inject.CauseClientSystem] != nil {
			t.Errorf("the rule %s leaves breaks:\n%s", rule, after)
		}
	}
}

func TestOtherLinesAreCountedAndNamed(t *testing.T) {
	body := bodies["chat"]("Hello.", []string{"hi"})
	r := run(t, `bypass: [{header: {X-Task: "?*"}}]`, strings.Join([]string{
		body + "\r",
		"",
		`{"path":"/v1/chat/completions?x=1","body":` + body + `}`,
		`{"url":"https://example.com/v1/chat/completions","body":` + quoted(body) + `}`,
		`{"headers":{"x-task":"title"},"body":` + body + `}`,
		`{"input":"more","previous_response_id":"resp_1"}`,
		`{"messages":[}`,
		`{"path":"/v1/embeddings","body":{}}`,
	}, "\n"))
	if r.Requests != 3 || r.Bypassed != 1 || r.Continuations != 1 || r.Unread != 2 ||
		!strings.HasPrefix(r.Faults[0], "line 7: ") || !strings.HasPrefix(r.Faults[1], "line 8: ") {
		t.Errorf("got %+v", *r)
	}
}

func BenchmarkRun(b *testing.B) {
	cfg, log := load(b, "{}"), interleaved("chat", 500, func(n int) string { return fmt.Sprint("Open files: ", n, "\n", policy) })
	b.SetBytes(int64(len(log)))
	for b.Loop() {
		if _, err := Run(b.Context(), cfg, strings.NewReader(log), ""); err != nil {
			b.Fatal(err)
		}
	}
}
