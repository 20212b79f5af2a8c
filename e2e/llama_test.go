package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

func dataFolder(t *testing.T) string {
	t.Helper()
	dir := os.Getenv("PREFACE_TEST_DATA")
	if dir == "" {
		need(t, "PREFACE_TEST_DATA", errors.New("it is not set"))
	}
	dir, err := filepath.Abs(dir)
	check(t, err)
	return dir
}

// startLlama returns the URL of llama.cpp with a tiny random model: its words
// are noise, but its parsing, templating and prefix cache are real.
func startLlama(t *testing.T) string {
	t.Helper()
	weights := filepath.Join(dataFolder(t), "..", "model", "tiny.gguf")
	program, err := exec.LookPath("llama-server")
	need(t, "llama.cpp", err)
	line := start(t, command(t, program, "-m", weights, "--host", "127.0.0.1", "--port", "0",
		"-c", "16384", "-np", "1", "-t", "1", "-n", "1", "--temp", "0", "--jinja", "--no-webui", "--offline"), "server is listening on")
	return regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(line)
}

func TestOpenAISDKWorksAgainstLlamaCpp(t *testing.T) {
	llama := startLlama(t)
	for name, open := range map[string]opener{"chat": openAIChat, "responses": openAIResponses(resent)} {
		for _, stream := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s/stream=%t", name, stream), func(t *testing.T) {
				s, j := serve(t, llama, ""), orderJob(stream)
				j.URL, j.Tool = s.url, tool{}
				o := inGo(open, openAIError)(t, j)
				if len(o.Answers) != 2 || o.Answers[0] == "" || o.Answers[1] == "" {
					t.Fatalf("answers = %q, error = %v", o.Answers, o.Error)
				}
				if o.Prefixes[1] != "stable" {
					t.Errorf("X-Preface-Prefix = %q, want the second stable", o.Prefixes)
				}
				m := s.settledMetrics(t)
				input, cached, output := m.sum("upstream_tokens_total", `kind="input"`), m.sum("upstream_tokens_total", `kind="cached"`), m.sum("upstream_tokens_total", `kind="output"`)
				if output == 0 || output > 2*maxTokens || cached < input/3 || cached > input {
					t.Errorf("tokens: %d input, %d cached, %d output; want the second turn to reuse the first", input, cached, output)
				}
			})
		}
	}
}

// llamaEndpoints are those that llama.cpp serves, by how a recorded path ends.
var llamaEndpoints = map[string]struct{ path, limit string }{
	"/chat/completions":      {"/v1/chat/completions", "max_tokens"},
	"/responses":             {"/v1/responses", "max_output_tokens"},
	"/messages":              {"/v1/messages", "max_tokens"},
	"/messages/count_tokens": {"/v1/messages/count_tokens", ""},
}

// holdsURL reports whether any string in v is a URL, which llama.cpp might fetch.
func holdsURL(v gjson.Result) (found bool) {
	if v.Type != gjson.JSON {
		return urlStart.MatchString(v.Str)
	}
	v.ForEach(func(_, member gjson.Result) bool {
		found = holdsURL(member)
		return !found
	})
	return found
}

var urlStart = regexp.MustCompile(`^\s*(?i:http|\w+://)`)

func TestLlamaCppGivesTheSameStatusThroughPreface(t *testing.T) {
	llama := startLlama(t)
	s := serve(t, llama, "turn: {extra: "+extra+"}")
	for _, file := range []string{"chat", "responses", "anthropic", "rejected"} {
		t.Run(file, func(t *testing.T) {
			data, err := os.ReadFile(filepath.Join(dataFolder(t), "requests", file+".jsonl"))
			check(t, err)
			statuses, number := map[int]int{}, 0
			for line := range bytes.Lines(data) {
				number++
				path, body, ok := forLlama(t, gjson.ParseBytes(line))
				if !ok {
					continue
				}
				direct, directReply := post(t, llama+path, body)
				proxied, proxiedReply := post(t, s.url+path, body)
				if statuses[direct]++; proxied != direct {
					t.Errorf("%s.jsonl:%d: %d without preface, %d with it:\n%.300s\n%.300s", file, number, direct, proxied, directReply, proxiedReply)
				}
			}
			t.Logf("statuses of %d requests, less those left out: %v", number, statuses)
			if statuses[http.StatusOK] == 0 {
				t.Error("llama.cpp accepted nothing, so nothing was compared")
			}
		})
	}
}

// forLlama turns a recording into a request for one token, unless it is to be left out.
func forLlama(t *testing.T, recording gjson.Result) (path, body string, ok bool) {
	recorded, _, _ := strings.Cut(recording.Get("path").Str, "?")
	request := recording.Get("body")
	if request.Type == gjson.String {
		request = gjson.Parse(request.Str)
	}
	for suffix, endpoint := range llamaEndpoints {
		if !strings.HasSuffix(recorded, suffix) || holdsURL(request) {
			continue
		}
		body = request.Raw
		for _, limit := range []string{endpoint.limit, "max_completion_tokens"} {
			if limit != "" && (limit == endpoint.limit || request.Get(limit).Exists()) {
				var err error
				body, err = sjson.Set(body, limit, 1)
				check(t, err)
			}
		}
		return endpoint.path, body, true
	}
	return "", "", false
}

func post(t *testing.T, url, body string) (status int, reply []byte) {
	t.Helper()
	req, err := http.NewRequestWithContext(deadline(t), http.MethodPost, url, strings.NewReader(body))
	check(t, err)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	check(t, err)
	defer resp.Body.Close()
	reply, err = io.ReadAll(resp.Body)
	check(t, err)
	return resp.StatusCode, reply
}
