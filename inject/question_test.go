package inject

import (
	"strings"
	"testing"
)

func TestAQuestionNamesItsModelWhereTheEndpointDoes(t *testing.T) {
	const vertex = "/v1/projects/p/locations/l/publishers/"
	for from, want := range map[string][2]string{
		"/v1/chat/completions": {"/v1/chat/completions", `"model":"a b"`},
		"/v1/responses":        {"/v1/responses", `"store":false`},
		"/v1/messages":         {"/v1/messages", `"max_tokens":`},
		"/api/chat":            {"/api/chat", `"stream":false`},
		"/openai/deployments/big/chat/completions":       {"/openai/deployments/a%20b/chat/completions", `"messages"`},
		"/v1beta/models/big:streamGenerateContent":       {"/v1beta/models/a%20b:generateContent", `"contents"`},
		vertex + "anthropic/models/big:streamRawPredict": {vertex + "anthropic/models/a%20b:rawPredict", `"anthropic_version"`},
	} {
		const system = "Say \"hi\".\n"
		to, body := Classify(from).Question(from, "a b", system, `\text`)
		if to != want[0] || !strings.Contains(string(body), want[1]) {
			t.Errorf("from %s: %s %s", from, to, body)
		}
		r, err := Read(Classify(to), body, Limits{Body: 1 << 20, Depth: 16})
		if err != nil {
			t.Fatalf("from %s: %v", from, err)
		}
		r.Replies(Chain{})
		if got := r.Survey(&History{}).Message; r.Stream || r.SystemText() != system || got != `\text` {
			t.Errorf("from %s, the model reads %q and %q; stream is %t", from, r.SystemText(), got, r.Stream)
		}
		r.Release()
	}
}
