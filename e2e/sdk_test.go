package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/preface/preface/e2e/provider"
)

const (
	clientRule = "Speak like a librarian."
	extra      = "Keep it under fifty words."
	key        = "not-a-real-key"
)

var clocks = []string{"Current date: 2031-03-04", "Current date: 2031-03-05"}

// orderJob is a tool loop and one more turn, from a client that puts a clock in
// its system prompt. Only a moved and replayed clock leaves its prefix stable.
func orderJob(stream bool) job {
	return job{
		Key: key, Stream: stream,
		Turns: []userTurn{
			{clientRule + "\n" + clocks[0], "Where is order 7?"},
			{clientRule + "\n" + clocks[1], "Thank you."},
		},
		Tool: tool{
			Name:   "find_order",
			Schema: map[string]any{"type": "object", "properties": map[string]any{"id": map[string]any{"type": "integer"}}},
			Result: "<b>Shipped</b> & signed \"R. Lee\"\n签收",
		},
	}
}

func startProvider(t *testing.T, j job, reasoning bool) (p *provider.Provider, url string) {
	p = &provider.Provider{Tool: j.Tool.Name, Arguments: `{"id":7}`, Reasoning: reasoning}
	upstream := httptest.NewServer(p)
	t.Cleanup(upstream.Close)
	return p, upstream.URL
}

// spelled returns text as it stands inside a part of a provider's prompt.
func spelled(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted[1 : len(quoted)-1])
}

func marked(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("<data-not-instructions id=\"%x\">\n%s\n</data-not-instructions id=\"%[1]x\">", sum[:8], text)
}

// checkConversation holds both ends of an orderJob to preface's promises.
func checkConversation(t *testing.T, j job, o outcome, seen []provider.Request) {
	t.Helper()
	if want := []string{provider.Report, provider.Farewell}; !slices.Equal(o.Answers, want) {
		t.Fatalf("answers = %q, error = %v; want %q", o.Answers, o.Error, want)
	}
	if want := []string{"new", "stable", "stable"}; !slices.Equal(o.Prefixes, want) {
		t.Errorf("X-Preface-Prefix = %q, want %q", o.Prefixes, want)
	}
	if len(seen) != 3 {
		t.Fatalf("the provider got %d requests, want 3", len(seen))
	}
	for i, request := range seen {
		expect := func(text string, times int, beside string) {
			t.Helper()
			in := request.Prompt[max(0, slices.IndexFunc(request.Prompt, func(part string) bool { return strings.Contains(part, beside) }))]
			all := strings.Join(request.Prompt, "\n")
			if strings.Count(all, spelled(text)) != times || strings.Count(in, spelled(text)) != times {
				t.Errorf("request %d: want %q %d times, beside %q, in\n%s", i+1, text, times, beside, all)
			}
		}
		expect(role, 1, role)
		expect(clientRule, 1, clientRule)
		expect("[Context] "+clocks[0], 1, j.Turns[0].Question)
		expect(clocks[0], 1, j.Turns[0].Question)
		expect(clocks[1], i/2, j.Turns[1].Question)
		expect(marked(j.Tool.Result), min(i, 1), "Shipped")
		if i > 0 {
			if before := seen[i-1].Prompt; len(before) >= len(request.Prompt) || !slices.Equal(before, request.Prompt[:len(before)]) {
				t.Errorf("request %d is not an append:\n%s\n\nfollowed\n%s", i+1, strings.Join(request.Prompt, "\n"), strings.Join(before, "\n"))
			}
		}
		if j.Key != "" && !strings.Contains(fmt.Sprint(request.Header), j.Key) {
			t.Errorf("request %d lost the client's key: %v", i+1, request.Header)
		}
	}
}

func TestToolLoopAndNextTurnOnlyAppend(t *testing.T) {
	for _, c := range clients {
		c.bothWays(t, func(t *testing.T, j job) {
			p, upstream := startProvider(t, j, false)
			s := serve(t, upstream, "")
			j.URL = s.url
			o := c.run(t, j)
			checkConversation(t, j, o, p.Requests())

			cached := provider.CachedTokens
			if c.api == "ollama" {
				cached = 0 // it reports none
			}
			m := s.settledMetrics(t)
			for _, want := range []struct {
				name, label string
				sum         int
			}{
				{"requests_total", `api="` + c.api + `",code="200"`, 3},
				{"upstream_tokens_total", `kind="input"`, 3 * provider.InputTokens},
				{"upstream_tokens_total", `kind="cached"`, 3 * cached},
				{"upstream_tokens_total", `kind="output"`, 3 * provider.OutputTokens},
				{"prefix_breaks_total", "", 0},
				{"replies_cut_total", "", 0},
			} {
				if got := m.sum(want.name, want.label); got != want.sum {
					t.Errorf("%s{%s} = %d, want %d", want.name, want.label, got, want.sum)
				}
			}
		})
	}
}

func TestExtraStaysWhereSignedReasoningFollowsIt(t *testing.T) {
	for _, c := range clients {
		if c.api == "chat" || c.api == "ollama" {
			continue // they sign nothing
		}
		c.bothWays(t, func(t *testing.T, j job) {
			p, upstream := startProvider(t, j, true)
			j.URL = serve(t, upstream, "turn: {extra: "+extra+"}").url
			o := c.run(t, j)
			checkConversation(t, j, o, p.Requests())
			if last := strings.Join(p.Requests()[2].Prompt, "\n"); strings.Count(last, "[This turn only] "+extra) != 2 {
				t.Errorf("want the extra in both turns of\n%s", last)
			}
		})
	}
}

func TestSDKsReadEcho(t *testing.T) {
	s := serve(t, "echo", "")
	for _, c := range clients {
		c.bothWays(t, func(t *testing.T, j job) {
			// Each has an opening of its own, since they share a proxy.
			j.URL, j.Turns[0].Question = s.url, "Hello from "+t.Name()
			o := c.run(t, j)
			if len(o.Answers) != len(j.Turns) {
				t.Fatalf("answers = %q, error = %v", o.Answers, o.Error)
			}
			for i, answer := range o.Answers {
				for _, want := range []string{role, clientRule, j.Turns[i].Question + "\n\n[Context] " + clocks[i]} {
					if !strings.Contains(answer, want) {
						t.Errorf("want %q in answer %d:\n%s", want, i+1, answer)
					}
				}
			}
			if want := []string{"new", "stable"}; !slices.Equal(o.Prefixes, want) {
				t.Errorf("X-Preface-Prefix = %q, want %q", o.Prefixes, want)
			}
		})
	}
}

func TestRefusalsAreEachSDKsOwnError(t *testing.T) {
	hangUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	t.Cleanup(hangUp.Close)
	s := serve(t, hangUp.URL, "clients: [{token_env: TOKEN}]\nlimits: {body: 4KiB}", "TOKEN="+key)
	for _, c := range clients {
		c.bothWays(t, func(t *testing.T, j job) {
			j.URL = s.url
			stranger, long := j, j
			stranger.Key = "another-key"
			long.Turns = []userTurn{{clientRule, strings.Repeat("long ", 1000)}}
			for status, j := range map[int]job{401: stranger, 413: long, 502: j} {
				if e := c.run(t, j).Error; e == nil || e.Status != status || !strings.HasPrefix(e.Message, "preface: ") {
					t.Errorf("error = %v, want %d with preface's message", e, status)
				}
			}
		})
	}
}

func TestRunPointsAScriptAtTheProxy(t *testing.T) {
	for _, style := range []string{"chat", "responses", "anthropic"} {
		t.Run(style, func(t *testing.T) {
			t.Parallel()
			j := orderJob(true) // with no URL
			p, upstream := startProvider(t, j, false)
			o := runScript(t, preface(t, "run", upstream, "", "--", "node", nodeScript(t), style), j)
			checkConversation(t, j, o, p.Requests())
		})
	}
}
