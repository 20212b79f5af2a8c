package inject

import "testing"

func TestPathsNameTheirAPI(t *testing.T) {
	const vertex = "/v1/projects/p/locations/l/publishers/"
	for path, want := range map[string]Endpoint{
		"/chat/completions":                        {Kind: Generate, API: Chat},
		"/v1beta/openai/chat/completions":          {Kind: Generate, API: Chat},
		"/openai/deployments/Big/chat/completions": {Kind: Generate, API: Chat, Model: "Big"},
		"/openai/v1/responses":                     {Kind: Generate, API: Responses},
		"/backend-api/codex/responses":             {Kind: Generate, API: Responses},
		"/v1/responses/input_tokens":               {Kind: Count, API: Responses},
		"/v1/responses/compact":                    {Kind: Count, API: Responses},
		"/v1/messages/count_tokens":                {Kind: Count, API: Anthropic},
		"/v1/models/g:streamGenerateContent":       {Kind: Generate, API: Gemini, Model: "g", Stream: true},
		"/v1beta/tunedModels/a:b%3AcountTokens":    {Kind: Count, API: Gemini, Model: "a:b"},
		"/api/chat":                                {Kind: Generate, API: Ollama},

		vertex + "google/models/g:generateContent":          {Kind: Generate, API: Gemini, Model: "g"},
		vertex + "anthropic/models/c@1:streamRawPredict":    {Kind: Generate, API: Anthropic, Model: "c@1", Stream: true},
		vertex + "anthropic/models/count-tokens:rawPredict": {Kind: Count, API: Anthropic},
		vertex + "mistralai/models/m:rawPredict":            {Kind: Generate, API: Chat, Model: "m"},
		vertex + "other/models/m:rawPredict":                {Kind: Unsupported, API: Gemini, Model: "m"},
		"/MODEL/m/Converse":                                 {Kind: Unsupported, API: Anthropic},

		"/":                              {API: Chat},
		"/v1/embeddings":                 {API: Chat},
		"/v1/completions":                {API: Chat},
		"/v1/responses/resp_1/cancel":    {API: Chat},
		"/v1/threads/t/messages":         {API: Chat},
		"/v1/messages/batches/b/results": {API: Anthropic},
		"/v1beta/models/g:embedContent":  {API: Gemini, Model: "g"},
		"/api/generate":                  {API: Ollama},
	} {
		got := Classify(path)
		if got.vertex, got.compact = false, false; got != want {
			t.Errorf("%s: got %+v (%s), want %+v (%s)", path, got, got.API.Name, want, want.API.Name)
		}
	}
}

func FuzzNoPrefixHidesAChatPath(f *testing.F) {
	for _, prefix := range []string{"", "/a;b", "/../%", "/İ:x", "/%253F"} {
		f.Add(prefix)
	}
	f.Fuzz(func(t *testing.T, prefix string) {
		if Classify(prefix).API == nil {
			t.Error("no API for errors")
		}
		if e := Classify(prefix + "/v1/chat/completions"); e.Kind != Generate || e.API != Chat {
			t.Errorf("got %+v", e)
		}
	})
}

func TestOnlyKnownProvidersAreHosted(t *testing.T) {
	for host, want := range map[string]bool{
		"api.openai.com": true, "API.Anthropic.com.": true, "acme.openai.azure.com": true,
		"localhost": false, "openrouter.ai": false, "notchatgpt.com": false, "api.openai.com.example.org": false,
	} {
		if IsHosted(host) != want {
			t.Errorf("%s: want %v", host, want)
		}
	}
}
