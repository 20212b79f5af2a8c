package upstream

import (
	"net/url"
	"strings"

	"github.com/preface/preface/inject"
)

type provider uint8

const (
	unknown provider = iota
	openAI
	anthropic
	google
	azure
)

func providerOf(u *url.URL) provider {
	host := "." + strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	switch {
	case strings.HasSuffix(host, ".openai.com"), strings.HasSuffix(host, ".chatgpt.com"), strings.HasSuffix(host, ".openrouter.ai"):
		return openAI
	case strings.HasSuffix(host, ".anthropic.com"):
		return anthropic
	case strings.HasSuffix(host, ".googleapis.com"):
		return google
	case strings.HasSuffix(host, ".azure.com"), strings.HasSuffix(host, ".azure.us"),
		strings.HasSuffix(host, ".azure.cn"), strings.HasSuffix(host, ".azure-api.net"):
		return azure
	}
	return unknown
}

// Key is a provider key that knows which header it belongs in.
type Key struct {
	secret   string
	provider provider
	base     string
}

// NewKey returns secret as the provider at u wants it.
func NewKey(u *url.URL, secret string) *Key {
	return &Key{secret: secret, provider: providerOf(u), base: u.Path + "/"}
}

// AppendHeader appends the header line for a request to api on the client's path.
func (k *Key) AppendHeader(dst []byte, api *inject.API, path string) []byte {
	return append(append(append(dst, k.prefix(api, path)...), k.secret...), "\r\n"...)
}

func (k *Key) prefix(api *inject.API, path string) string {
	const (
		bearer       = "Authorization: Bearer "
		anthropicKey = "X-Api-Key: "
		googleKey    = "X-Goog-Api-Key: "
		azureKey     = "Api-Key: "
	)
	under := func(folder string) bool { return strings.Contains(k.base, folder) || strings.Contains(path, folder) }
	switch {
	case strings.HasPrefix(k.secret, "ya29."), strings.HasPrefix(k.secret, "sk-ant-oat"):
		return bearer // Google's and Anthropic's OAuth tokens
	case k.provider == openAI:
		return bearer
	case k.provider == anthropic:
		return anthropicKey
	case k.provider == google:
		if api == inject.Chat && strings.Contains(path, "/chat/") || under("/openai/") || under("/openapi/") {
			return bearer
		}
		return googleKey
	case k.provider == azure && strings.HasPrefix(k.secret, "eyJ"):
		return bearer // a Microsoft Entra token
	case api == inject.Anthropic:
		return anthropicKey
	case k.provider == azure, under("/openai/deployments/"):
		return azureKey
	case api == inject.Gemini:
		return googleKey
	}
	return bearer
}
