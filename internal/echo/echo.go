// Package echo is the built-in model. It answers in each API's own shape with
// the messages it was sent, which shows what preface did to them.
package echo

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/preface/preface/inject"
	"github.com/preface/preface/internal/plainjson"
)

// Handler serves the model, the endpoints that count tokens and the lists of
// models. Anything else is a 404.
func Handler(ctx *fasthttp.RequestCtx) {
	rawPath := string(ctx.URI().PathOriginal())
	endpoint := inject.Classify(rawPath)
	last := strings.ToLower(path.Base(rawPath))
	ctx.SetContentType("application/json")
	switch {
	case ctx.IsPost() && (endpoint.Kind == inject.Generate || endpoint.Kind == inject.Count && last != "compact"):
		converse(ctx, endpoint)
	case ctx.IsGet() && endpoint.API == inject.Ollama && last == "tags":
		ctx.SetBodyString(ollamaModels)
	case ctx.IsGet() && endpoint.API == inject.Gemini && last == "models":
		ctx.SetBodyString(geminiModels)
	case ctx.IsGet() && last == "models":
		ctx.SetBodyString(models)
	default:
		refuse(ctx, endpoint.API, fasthttp.StatusNotFound, "not_found", "the echo model only chats, counts tokens and lists itself")
	}
}

// models has both OpenAI's fields and Anthropic's, since they share the path.
const (
	models = `{"object":"list","data":[{"id":"echo","object":"model","type":"model","display_name":"echo","owned_by":"preface",` +
		`"created":0,"created_at":"1970-01-01T00:00:00Z"}],"has_more":false,"first_id":"echo","last_id":"echo"}` + "\n"
	geminiModels = `{"models":[{"name":"models/echo","displayName":"echo","supportedGenerationMethods":["generateContent","countTokens"]}]}` + "\n"
	ollamaModels = `{"models":[{"name":"echo","model":"echo","modified_at":"1970-01-01T00:00:00Z","size":0,"digest":"","details":{}}]}` + "\n"
)

func refuse(ctx *fasthttp.RequestCtx, api *inject.API, status int, code, message string) {
	ctx.SetStatusCode(status)
	ctx.SetBody(api.ErrorBody(&inject.Error{Status: status, Code: code, Message: message}))
}

// A dialect is how one API words an answer.
type dialect struct {
	whole  func(a *answer) string
	stream func(a *answer, s *stream)
	count  string // a format for the number of tokens
}

var dialects = map[*inject.API]dialect{
	inject.Chat:      {chatWhole, chatStream, `{"object":"response.input_tokens","input_tokens":%d}`},
	inject.Responses: {responsesWhole, responsesStream, `{"object":"response.input_tokens","input_tokens":%d}`},
	inject.Anthropic: {anthropicWhole, anthropicStream, `{"input_tokens":%d}`},
	inject.Gemini:    {geminiWhole, geminiStream, `{"totalTokens":%d}`},
	inject.Ollama:    {whole: ollamaWhole, stream: ollamaStream},
}

// An answer is what every dialect has to say.
type answer struct {
	request gjson.Result
	id      string // letters and digits
	model   string // as a JSON string
	text    string
	tokens  int // of the request, and so of the answer
	time    time.Time
}

func converse(ctx *fasthttp.RequestCtx, endpoint inject.Endpoint) {
	body, err := ctx.Request.BodyUncompressed()
	request := gjson.ParseBytes(body)
	if err != nil || !json.Valid(body) || !request.IsObject() {
		refuse(ctx, endpoint.API, fasthttp.StatusBadRequest, "invalid_json", "the request body is not a JSON object")
		return
	}
	text := transcribe(request)
	a := &answer{
		request: request,
		id:      rand.Text(),
		model:   plainjson.Quote(cmp.Or(request.Get("model").Str, endpoint.Model, "echo")),
		text:    text,
		tokens:  (len(text) + 3) / 4, // a rough rule that suits English
		time:    time.Now().UTC(),
	}
	d := dialects[endpoint.API]
	streamed := request.Get("stream").Type
	switch {
	case endpoint.Kind == inject.Count:
		fmt.Fprintf(ctx, d.count+"\n", a.tokens)
	case endpoint.Stream, streamed == gjson.True, endpoint.API == inject.Ollama && streamed != gjson.False:
		s := stream{framing: sse}
		if endpoint.API == inject.Ollama {
			s.framing = ndjson
		} else if endpoint.API == inject.Gemini && string(ctx.QueryArgs().Peek("alt")) != "sse" {
			s.framing = array
		}
		d.stream(a, &s)
		s.send(ctx)
	default:
		ctx.SetBodyString(d.whole(a) + "\n")
	}
}
