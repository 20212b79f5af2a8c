package inject

import (
	"fmt"
	"net/url"
	"strings"
)

// maxAnswer is the most tokens that a Question may get, where the API demands a limit.
const maxAnswer = 2048

// Question returns a request that asks model about text, unstreamed, and the raw
// path to send it to. path is that of a client's request to the endpoint.
func (e Endpoint) Question(path, model, system, text string) (to string, body []byte) {
	folder, last := "", path
	if slash := strings.LastIndexByte(path, '/'); slash >= 0 {
		folder, last = path[:slash+1], path[slash+1:]
	}
	named := `"model":` + quote(model)
	switch before, after, deployed := strings.Cut(path, "/deployments/"); {
	case e.API == Gemini:
		path = folder + url.PathEscape(strings.TrimPrefix(model, "models/")) + ":generateContent"
	case strings.HasSuffix(strings.ToLower(last), "rawpredict"):
		if path = folder + url.PathEscape(model) + ":rawPredict"; e.API == Anthropic {
			named = `"anthropic_version":"vertex-2023-10-16"`
		}
	case deployed && e.Model != "":
		_, after, _ = strings.Cut(after, "/")
		path = before + "/deployments/" + url.PathEscape(model) + "/" + after
	}
	system, text = quote(system), quote(text)
	switch e.API {
	case Gemini:
		body = fmt.Appendf(nil, `{"systemInstruction":{"parts":[{"text":%s}]},"contents":[{"role":"user","parts":[{"text":%s}]}]}`, system, text)
	case Responses:
		body = fmt.Appendf(nil, `{%s,"store":false,"instructions":%s,"input":[{"role":"user","content":%s}]}`, named, system, text)
	case Anthropic:
		body = fmt.Appendf(nil, `{%s,"max_tokens":%d,"system":%s,"messages":[{"role":"user","content":%s}]}`, named, maxAnswer, system, text)
	default:
		body = fmt.Appendf(nil, `{%s,"stream":false,"messages":[{"role":"system","content":%s},{"role":"user","content":%s}]}`, named, system, text)
	}
	return path, body
}
