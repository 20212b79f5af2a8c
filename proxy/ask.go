package proxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/valyala/fasthttp"

	"github.com/preface/preface/inject"
	"github.com/preface/preface/inject/reply"
	"github.com/preface/preface/memory/keeper"
	"github.com/preface/preface/proxy/rewrite"
	"github.com/preface/preface/proxy/upstream"
)

// maxAnswer is the largest reply to one of preface's own questions.
const maxAnswer = 4 << 20

// accountHeaders are the client's others that a provider needs to accept its key.
var accountHeaders = []string{"Anthropic-Version", "Anthropic-Beta", "Anthropic-Workspace-Id", "Openai-Organization", "Openai-Project", "X-Goog-User-Project", "User-Agent"}

// asker returns a way to ask a model that outlives the request, and uses its API, upstream and key.
func (r *request) asker() keeper.Asker {
	route, endpoint, path := r.route, r.in.Endpoint, r.target.Path
	dropKeys := r.dropsKeys()
	headers := bytes.Clone(route.headers)
	if route.key != nil {
		headers = route.key.AppendHeader(headers, endpoint.API, path)
	}
	pass := func(names []string) {
		for _, name := range names {
			if value := r.in.Header.Peek(name); len(value) > 0 && !route.sets[name] {
				headers = appendHeader(headers, name, value)
			}
		}
	}
	if pass(accountHeaders); !dropKeys {
		pass(rewrite.KeyHeaders)
	}
	if !route.sets["Content-Type"] {
		headers = appendHeader(headers, "Content-Type", "application/json")
	}
	var query [][]byte
	for pair := range bytes.SplitSeq(r.query, []byte("&")) {
		if name, _ := upstream.Parameter(pair); name != "alt" && name != "$alt" { // Gemini's choice of stream
			query = append(query, pair)
		}
	}
	rawQuery := bytes.Join(query, []byte("&"))

	return func(ctx context.Context, model, system, text string) (string, error) {
		to, body := endpoint.Question(path, model, system, text)
		head := append(route.base.AppendTarget([]byte("POST "), to, rawQuery, dropKeys), " HTTP/1.1\r\n"...)
		head = append(appendHeader(append(head, headers...), "Content-Length", strconv.Itoa(len(body))), "\r\n"...)
		answer, err := route.fetch(ctx, head, body)
		if err != nil {
			return "", fmt.Errorf("ask %s at %s: %w", model, route.host, err)
		}
		got := reply.Read(endpoint.API.Reply, answer)
		if len(got.Choices) == 0 {
			return "", fmt.Errorf("ask %s at %s: the reply holds no answer", model, route.host)
		}
		return inject.Visible(got.Choices[0].Text), nil
	}
}

// fetch makes one round trip and returns a successful reply's body.
func (r *route) fetch(ctx context.Context, head, body []byte) ([]byte, error) {
	call := upstream.Call{Slow: func() {}}
	defer call.Close()
	defer context.AfterFunc(ctx, call.Abort)()
	var h fasthttp.ResponseHeader
	if err := call.Do(r.pool, upstream.Request{Head: head, Body: body, Timeouts: r.Upstream.Timeouts}, &h); err != nil {
		return nil, err
	}
	if h.StatusCode() != fasthttp.StatusOK {
		return nil, fmt.Errorf("status %d", h.StatusCode())
	}
	answer, err := io.ReadAll(io.LimitReader(&call, maxAnswer+1))
	if len(answer) > maxAnswer {
		return nil, errors.New("the reply is too large")
	}
	return answer, err
}
