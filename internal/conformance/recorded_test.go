package conformance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A setup is a config, with the prompt and the extra that it should add.
type setup struct {
	yaml, extra string
	prompt      func(client string) string
}

var setups = map[string]setup{
	"defaults": {prompt: defaultPrompt},
	"full": {everyLayer + "turn: {extra: Be quick.}\ntools: {mark: all, deny: no_such_tool}", "[This turn only] Be quick.", func(client string) string {
		return "# Role and red lines\nBe Acme.\n\n# Tool rules\nLook first.\n" + dataRule + "\n\n" + layer("Application instructions", client) +
			"# Output rules\nUse Markdown.\n\n# Current task\nClose the ticket.\n\n" + priority
	}},
}

// records reads a JSON Lines file of the test data.
func records[T any](t *testing.T, name string) (all []T) {
	t.Helper()
	dir := os.Getenv("PREFACE_TEST_DATA")
	if dir == "" && os.Getenv("CI") != "true" {
		t.Skip("PREFACE_TEST_DATA is not set")
	}
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil || len(data) == 0 {
		t.Fatalf("no test data in PREFACE_TEST_DATA: %v", err)
	}
	for line := range bytes.Lines(data) {
		var record T
		if err := json.Unmarshal(line, &record); err != nil {
			t.Fatal(err)
		}
		all = append(all, record)
	}
	return all
}

func TestRecordedRequestsGetOnlyTheIntendedEdits(t *testing.T) {
	type request struct {
		Path, API string
		Body      json.RawMessage
	}
	for name, setup := range setups {
		t.Run(name, func(t *testing.T) {
			r, count := start(t, setup.yaml), 0
			for _, file := range []string{"chat", "responses", "anthropic", "gemini", "rejected"} {
				for i, req := range records[request](t, "requests/"+file+".jsonl") {
					a := apis[slices.IndexFunc(apis, func(a *api) bool { return a.name == file || a.name == req.API })]
					o := r.post(t, req.Path, req.Body, fmt.Sprintf("X-Preface-Conversation: %s-%d", file, i))
					if o.provider == nil {
						t.Errorf("%s:%d: refused: %s", file, i+1, o.reply)
						continue
					}
					equal(t, "target", o.provider.target, req.Path)
					if err := setup.check(a, req.Body, o.provider.body); err != nil {
						t.Errorf("%s:%d: %v", file, i+1, err)
					}
					count++
				}
			}
			t.Logf("%d requests", count)
		})
	}
}

// The provider answers each turn as it was recorded, so the ledger replays its notes.
func TestRecordedConversationsGetOnlyTheIntendedEdits(t *testing.T) {
	type conversation struct {
		ID       string
		Tools    json.RawMessage
		Messages []json.RawMessage
	}
	for name, setup := range setups {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, count := start(t, setup.yaml), 0
			for _, c := range records[conversation](t, "conversations.jsonl") {
				var history [][]byte
				if c.Tools == nil {
					c.Tools = []byte("null")
				}
				for i, m := range append(c.Messages, []byte(`{"role":"assistant","content":"Bye"}`)) {
					var message struct{ Role string }
					if _ = json.Unmarshal(m, &message); message.Role == "assistant" && i > 0 {
						r.mu.Lock()
						r.reply = []byte(`{"choices":[{"index":0,"finish_reason":"stop","message":` + string(m) + `}]}`)
						r.mu.Unlock()
						body := slices.Concat([]byte(`{"model":"m","tools":`), c.Tools, []byte(`,"messages":[`), bytes.Join(history, []byte(", ")), []byte("]}"))
						o := r.post(t, "/v1/chat/completions", body, "X-Preface-Conversation: "+c.ID)
						if err := setup.check(apis[0], body, o.relayed(t).body); err != nil {
							t.Fatalf("%s, message %d: %v", c.ID, i, err)
						}
						if prefix := o.header.Get("X-Preface-Prefix"); strings.HasPrefix(prefix, "break") && (setup.extra == "" || !strings.Contains(prefix, "expired_extra")) {
							t.Fatalf("%s, message %d: %s", c.ID, i, prefix)
						}
						count++
					}
					history = append(history, m)
				}
			}
			t.Logf("%d turns", count)
		})
	}
}

func TestCheckerCatchesUnintendedEdits(t *testing.T) {
	setup := setups["full"]
	start(t, setup.yaml).onEveryAPI(t, func(t *testing.T, s session) {
		c := chat{system: []string{"Be brief."}, tools: []string{"a<b"}, turns: []turn{user("One"), assistant("Yes"), user("Two"), result("f", "seven")}}
		sent := append([]byte(`{"x":[1.0, 2],`), s.body(c)[1:]...)
		got := string(s.post(t, s.target(c), sent).relayed(t).body)
		if err := setup.check(s.api, sent, []byte(got)); err != nil {
			t.Fatal(err)
		}
		for _, edit := range [][2]string{
			{"1.0", "1"}, {", 2", ",2"}, {`\u003c`, "<"}, {`"x":`, `"y":0,"x":`}, {"Be brief.", "Be long."}, {"Be Acme.", ""},
			{"One", "one"}, {"Two", `\u0054wo`}, {"Yes", "No"}, {"seven", `\u0073even`}, {"Be quick.", "Be slow."}, {`id=\"`, `id=\"0`},
		} {
			if setup.check(s.api, sent, []byte(strings.Replace(got, edit[0], edit[1], 1))) == nil {
				t.Errorf("%q to %q went unnoticed", edit[0], edit[1])
			}
		}
	})
}
