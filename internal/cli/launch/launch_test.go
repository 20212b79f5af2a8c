package launch

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
	"github.com/preface/preface/proxy/rewrite"
)

// plan plans program under a config file and variables written NAME=value. Nothing is started.
func plan(t *testing.T, program, file, vars string) *Plan {
	t.Helper()
	dir := t.TempDir()
	env := map[string]string{"HOME": dir, "KEY": "sk-real"}
	for pair := range strings.FieldsSeq(vars) {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	getenv := func(name string) string { return env[name] }
	path := filepath.Join(dir, "preface.yaml")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Load(config.Flags{Config: path, OptionalUpstream: true}, getenv)
	if err != nil {
		t.Fatal(err)
	}
	p, err := New(cfg, []string{program}, getenv)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestEachSDKIsRoutedToItsOwnProvider(t *testing.T) {
	const (
		openAIKey   = "upstream: {url: 'https://api.openai.com', api_key_env: KEY}"
		claudeRoute = "routes: [{name: c, match: {api: anthropic}, upstream: 'https://gateway'}]"
		azureURL    = "AZURE_OPENAI_ENDPOINT=https://acme.openai.azure.com/"
	)
	for _, c := range []struct{ file, vars, variable, path, header, want string }{
		{"", "", "OPENAI_BASE_URL", "/models", "", "https://api.openai.com/v1"},
		{"", "", "ANTHROPIC_BASE_URL", "/v1/models", "", "https://api.anthropic.com/v1"},
		{"", "", "GOOGLE_GEMINI_BASE_URL", "/v1beta/models", "", "https://generativelanguage.googleapis.com"},
		{"", "", "OLLAMA_HOST", "/api/tags", "", "http://127.0.0.1:11434"},
		{"", "OLLAMA_HOST=0.0.0.0", "OLLAMA_HOST", "/api/tags", "", "http://127.0.0.1:11434"},
		{"", "OLLAMA_HOST=:8080", "OLLAMA_HOST", "/api/tags", "", "http://127.0.0.1:8080"},
		{"", "OLLAMA_HOST=gpu/ollama", "OLLAMA_HOST", "/api/tags", "", "http://gpu:11434"},
		{"", "OPENAI_API_BASE=https://gateway/v1", "OPENAI_BASE_URL", "/models", "", "https://gateway"},
		{"", "", "OPENAI_BASE_URL", "/responses", "ChatGPT-Account-ID: 1", chatGPT},
		{"", "OPENAI_BASE_URL=https://gateway/v1", "OPENAI_BASE_URL", "/responses", "ChatGPT-Account-ID: 1", "https://gateway"},
		{"", azureURL, "OPENAI_BASE_URL", "/responses", "Api-Key: z", "https://acme.openai.azure.com/openai"},
		{"", azureURL, "OPENAI_BASE_URL", "/responses", "User-Agent: AzureOpenAI/JS 6", "https://acme.openai.azure.com/openai"},
		{"", azureURL, "OPENAI_BASE_URL", "/responses", "User-Agent: OpenAI/JS 6", "https://api.openai.com/v1"},
		{"upstream: https://gateway", "ANTHROPIC_BASE_URL=https://other", "ANTHROPIC_BASE_URL", "/v1/messages", "", "https://gateway"},
		{openAIKey, "", "OPENAI_BASE_URL", "/models", "", "https://api.openai.com sk-real"},
		{openAIKey, "", "ANTHROPIC_BASE_URL", "/v1/messages", "", "https://api.anthropic.com/v1"},
		{"upstream: https://api.anthropic.com", "", "OPENAI_BASE_URL", "/models", "", "https://api.openai.com/v1"},
		{"upstream: https://api.anthropic.com/v1", "", "OPENAI_BASE_URL", "/models", "", "https://api.anthropic.com/v1"},
		{claudeRoute, "", "ANTHROPIC_BASE_URL", "/v1/messages", "", "https://gateway"},
		{claudeRoute, "", "OPENAI_BASE_URL", "/responses", "", "https://api.openai.com/v1"},
	} {
		p := plan(t, "app", c.file, c.vars)
		header := &fasthttp.RequestHeader{}
		if name, value, ok := strings.Cut(c.header, ": "); ok {
			header.Set(name, value)
		}
		path := p.paths[c.variable] + c.path
		u := rewrite.Locate(p.Extend(p.cfg), &rewrite.Incoming{Path: path, Endpoint: inject.Classify(path), Header: header}).Route.Upstream
		if got := strings.TrimSpace(u.URL.String() + " " + string(u.APIKey)); got != c.want {
			t.Errorf("%+v: goes to %s", c, got)
		}
	}
}

func TestAPlaceholderIsGivenOnlyWhereTheConfigHoldsTheKey(t *testing.T) {
	const (
		key     = "upstream: {url: 'https://api.openai.com', api_key_env: KEY}"
		byModel = "routes: [{name: a, match: {model: x}, upstream: {url: 'https://gateway', api_key_env: KEY}}]"
	)
	for _, c := range []struct {
		program, file, vars, variable string
		want                          bool
	}{
		{"app", key, "", "OPENAI_API_KEY", true},
		{"app", key, "OPENAI_API_KEY=mine", "OPENAI_API_KEY", false},
		{"app", key, "", "ANTHROPIC_API_KEY", false},
		{"app", "upstream: https://gateway", "", "OPENAI_API_KEY", false},
		{"app", "", "", "OPENAI_API_KEY", false},
		{"app", byModel, "", "ANTHROPIC_API_KEY", true},
		{"claude", byModel, "", "ANTHROPIC_API_KEY", false},
		{"claude", byModel, "", "ANTHROPIC_AUTH_TOKEN", false}, // its other models need the user's login
		{"codex", key, "", "CODEX_API_KEY", true},
	} {
		if got := plan(t, c.program, c.file, c.vars).env[c.variable] != ""; got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
