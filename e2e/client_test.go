package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// A job is a conversation to hold. node/client.mjs takes it as JSON.
type job struct {
	URL    string     `json:"url,omitempty"` // preface's root
	Key    string     `json:"key,omitempty"`
	Stream bool       `json:"stream"`
	Turns  []userTurn `json:"turns"`
	Tool   tool       `json:"tool"`
}

// A userTurn lasts until the model stops calling tools.
type userTurn struct {
	System   string `json:"system"`
	Question string `json:"question"`
}

type tool struct {
	Name   string         `json:"name"`
	Schema map[string]any `json:"schema"`
	Result string         `json:"result"`
}

const (
	model     = "scripted"
	maxTokens = 16
)

// An outcome is what an SDK made of a job.
type outcome struct {
	Answers  []string // one for each turn
	Prefixes []string // each reply's X-Preface-Prefix
	Error    *apiError
}

// An apiError is the content of an SDK's own error type.
type apiError struct {
	Status  int
	Message string
}

// A client is one way to use one SDK.
type client struct {
	name, api string
	run       func(t *testing.T, j job) outcome
}

var clients = []client{
	{"go-chat", "chat", inGo(openAIChat, openAIError)},
	{"go-responses", "responses", inGo(openAIResponses(resent), openAIError)},
	{"go-responses-referenced", "responses", inGo(openAIResponses(referenced), openAIError)},
	{"go-responses-continued", "responses", inGo(openAIResponses(continued), openAIError)},
	{"go-anthropic", "anthropic", inGo(anthropicMessages, anthropicError)},
	{"go-anthropic-runner", "anthropic", inGo(anthropicRunner, anthropicError)},
	{"go-gemini", "gemini", inGo(geminiChat, geminiError)},
	{"node-chat", "chat", inNode("chat")},
	{"node-responses", "responses", inNode("responses")},
	{"node-anthropic", "anthropic", inNode("anthropic")},
	{"node-anthropic-runner", "anthropic", inNode("anthropicRunner")},
	{"node-ollama", "ollama", inNode("ollama")},
}

// bothWays runs a subtest for c, streamed and not.
func (c client) bothWays(t *testing.T, test func(t *testing.T, j job)) {
	for name, stream := range map[string]bool{"streamed": true, "whole": false} {
		t.Run(c.name+"/"+name, func(t *testing.T) {
			t.Parallel()
			test(t, orderJob(stream))
		})
	}
}

// An opener starts a conversation in a Go SDK. What it returns takes one turn.
type (
	opener func(j job, transport *http.Client) asker
	asker  func(ctx context.Context, turn userTurn) (answer string, err error)
)

type prefixRecorder struct {
	http.Transport
	prefixes []string
}

func (r *prefixRecorder) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := r.Transport.RoundTrip(req)
	if err == nil {
		r.prefixes = append(r.prefixes, resp.Header.Get("X-Preface-Prefix"))
	}
	return resp, err
}

// inGo runs jobs in a Go SDK. typed returns nil for an error that is not the SDK's API error.
func inGo(open opener, typed func(error) *apiError) func(*testing.T, job) outcome {
	return func(t *testing.T, j job) (o outcome) {
		t.Helper()
		var recorder prefixRecorder
		defer recorder.CloseIdleConnections()
		ask := open(j, &http.Client{Transport: &recorder})
		for _, turn := range j.Turns {
			answer, err := ask(deadline(t), turn)
			if o.Error = typed(err); o.Error != nil {
				break
			}
			check(t, err)
			o.Answers = append(o.Answers, answer)
		}
		o.Prefixes = recorder.prefixes
		return o
	}
}

func inNode(style string) func(*testing.T, job) outcome {
	return func(t *testing.T, j job) outcome {
		t.Helper()
		return runScript(t, command(t, "node", nodeScript(t), style), j)
	}
}

func nodeScript(t *testing.T) string {
	t.Helper()
	_, err := exec.LookPath("node")
	need(t, "Node", err)
	_, err = os.Stat("node/node_modules")
	need(t, "`npm ci --prefix e2e/node`", err)
	script, err := filepath.Abs("node/client.mjs")
	check(t, err)
	return script
}

func runScript(t *testing.T, cmd *exec.Cmd, j job) (o outcome) {
	t.Helper()
	input, err := json.Marshal(j)
	check(t, err)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, &stderr)
	}
	check(t, json.Unmarshal(output, &o))
	return o
}

func (e *apiError) String() string { return fmt.Sprint(*e) }
