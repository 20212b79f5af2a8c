package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/preface/preface/e2e/provider"
)

// documented returns the preface.yaml lines under a heading of docs/clients.md.
func documented(t *testing.T, heading string) string {
	t.Helper()
	page, err := os.ReadFile("../docs/clients.md")
	check(t, err)
	block := regexp.MustCompile("(?s)\n## " + heading + "\n.*?```yaml\n# preface.yaml\n(.*?)```").FindSubmatch(page)
	if block == nil {
		t.Fatalf("no preface.yaml under %q", heading)
	}
	return string(block[1])
}

func TestDocumentedChatAppsPromptEverythingButTheirTasks(t *testing.T) {
	// An app that cannot expand a placeholder sends it as it is.
	for app, prompted := range map[string]map[string]bool{
		"Open WebUI": {"": true, "{{TASK}}": true, "title_generation": false, "tags_generation": false},
		"LibreChat":  {"": true, "title": false},
	} {
		t.Run(app, func(t *testing.T) {
			var p provider.Provider
			upstream := httptest.NewServer(&p)
			t.Cleanup(upstream.Close)
			s := serve(t, upstream.URL, documented(t, app))
			for task, want := range prompted {
				body := strings.NewReader(`{"model":"scripted","messages":[{"role":"user","content":"Hello"}]}`)
				req, err := http.NewRequestWithContext(deadline(t), http.MethodPost, s.url+"/v1/chat/completions", body)
				check(t, err)
				req.Header = http.Header{"Authorization": {"Bearer " + key}, "X-Task": {task}, "X-Preface-User": {"user-41"}}
				resp, err := http.DefaultClient.Do(req)
				check(t, err)
				resp.Body.Close()
				if resp.StatusCode != http.StatusOK {
					t.Fatalf("X-Task %q: status %d", task, resp.StatusCode)
				}
				seen := p.Requests()[len(p.Requests())-1]
				if got := strings.Contains(string(seen.Body), role); got != want {
					t.Errorf("X-Task %q: prompted = %t, want %t", task, got, want)
				}
				if strings.Contains(fmt.Sprint(seen.Header), "user-41") {
					t.Errorf("X-Task %q: the user's id reached the provider", task)
				}
			}
		})
	}
}
