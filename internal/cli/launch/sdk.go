package launch

import (
	"net"
	"net/url"
	"strings"
)

// sdk is a family of client libraries that read the same variables.
type sdk struct {
	name string
	apis []string
	// urlVars hold a base URL. One that is unset follows the first that is
	// set, because libraries disagree on which of them wins.
	urlVars []string
	// keyVars are where a key may be; a placeholder goes in placeholderVars.
	keyVars, placeholderVars []string
	// home is where the SDK sends by default. Without one, it is only
	// redirected if a variable is set.
	home string
	// path is what the SDK expects a base URL to end in.
	path string
}

// The first variable of each list is the official SDK's. The others are
// LangChain's, LiteLLM's, LlamaIndex's and the Vercel AI SDK's.
var (
	openAI = &sdk{
		name: "openai", apis: []string{"chat", "responses"},
		urlVars: []string{"OPENAI_BASE_URL", "OPENAI_API_BASE"},
		keyVars: []string{"OPENAI_API_KEY"}, placeholderVars: []string{"OPENAI_API_KEY"},
		home: "https://api.openai.com/v1", path: "/v1",
	}
	anthropic = &sdk{
		name: "anthropic", apis: []string{"anthropic"},
		urlVars: []string{"ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"},
		keyVars: []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"}, placeholderVars: []string{"ANTHROPIC_API_KEY"},
		// With /v1, both /v1/messages and the Vercel AI SDK's /messages arrive.
		home: "https://api.anthropic.com/v1",
	}
	gemini = &sdk{
		name: "gemini", apis: []string{"gemini"},
		urlVars: []string{"GOOGLE_GEMINI_BASE_URL"},
		keyVars: []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}, placeholderVars: []string{"GEMINI_API_KEY"},
		home: "https://generativelanguage.googleapis.com",
	}
	ollama = &sdk{
		name: "ollama", apis: []string{"ollama"},
		urlVars: []string{"OLLAMA_HOST", "OLLAMA_API_BASE"},
		home:    "http://127.0.0.1:11434",
	}
	azure = &sdk{
		name: "azure", apis: []string{"chat", "responses"},
		urlVars: []string{"AZURE_OPENAI_ENDPOINT"},
		keyVars: []string{"AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"}, placeholderVars: []string{"AZURE_OPENAI_API_KEY"},
	}
	vertex = &sdk{name: "vertex", apis: []string{"gemini"}, urlVars: []string{"GOOGLE_VERTEX_BASE_URL"}}

	sdks = []*sdk{openAI, anthropic, gemini, ollama, azure, vertex}
)

// chatGPT is where Codex sends when it is signed in with ChatGPT, not a key.
const chatGPT = "https://chatgpt.com/backend-api/codex"

// belongsElsewhere reports whether u is another provider's own API, where the
// SDK's key has no business. Anthropic and Google also speak OpenAI's API, and
// their URLs for it have a path.
func (s *sdk) belongsElsewhere(u *url.URL) bool {
	for _, other := range []*sdk{openAI, anthropic, gemini} {
		if home, _ := url.Parse(other.home); other != s && u != nil && u.Hostname() == home.Host {
			return s != openAI || strings.Trim(u.Path, "/") == ""
		}
	}
	return false
}

// baseURL spells a variable's value as a URL. Ollama takes a bare host, a bare
// port, or the address that its server listens on.
func (s *sdk) baseURL(value string) string {
	if s != ollama || strings.Contains(value, "://") {
		return value
	}
	address, path, _ := strings.Cut(value, "/")
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.Trim(address, "[]"), "11434"
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port) + "/" + path
}
