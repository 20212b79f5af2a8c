package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/preface/preface/internal/benchkit"
)

// The two contenders that have no proxy.
const (
	direct  = "direct"
	noClock = "no-clock"
)

// The targets for preface, in percent: its least share of cached tokens, and
// how far that may fall below the share with no clock.
const (
	cachedTarget = 92.0
	gapTarget    = 2.0
)

// A recording is a real conversation in Chat's shape, system message first.
type recording struct {
	ID       string
	Tools    json.RawMessage
	Messages []json.RawMessage
}

// A cacheScore sums a contender's requests, all but each conversation's opening.
type cacheScore struct {
	usage
	requests int
	prefixes map[string]int // what preface said of them
}

func (s *cacheScore) percent() float64 { return 100 * float64(s.cached) / float64(s.prompt) }

type cacheBenchmark struct {
	contenders           []string
	conversations, turns int
}

func (b *cacheBenchmark) define(flags *flag.FlagSet) {
	choiceFlag(flags, "contenders", &b.contenders, direct, lua, preface, noClock)
	flags.IntVar(&b.conversations, "conversations", 6, "how many to replay, evenly spaced through the file; 0 is all")
	flags.IntVar(&b.turns, "turns", 6, "the most requests to send from each; 0 is all")
}

func (b *cacheBenchmark) run(ctx context.Context, l *lab, stdout io.Writer) error {
	data := os.Getenv("PREFACE_TEST_DATA")
	if data == "" {
		return errors.New("set PREFACE_TEST_DATA to a folder that holds conversations.jsonl, with the model at ../model/tiny.gguf")
	}
	if b.conversations < 0 || b.turns < 0 || b.turns == 1 {
		return errors.New("--conversations cannot be negative, and --turns must be 0 or at least 2")
	}
	recordings, err := sample(filepath.Join(data, "conversations.jsonl"), b.conversations)
	if err != nil {
		return err
	}
	if slices.Contains(b.contenders, preface) {
		if err := l.prepare(ctx, l.dir); err != nil {
			return err
		}
	}
	model, err := startLlama(ctx, l.dir, filepath.Join(data, "..", "model", "tiny.gguf"))
	if err != nil {
		return err
	}
	defer model.stop()

	scores := map[string]*cacheScore{}
	for _, name := range b.contenders {
		if scores[name], err = b.score(ctx, l, name, model, recordings); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	b.report(stdout, len(recordings), scores)
	return nil
}

// sample reads n evenly spaced recordings, or all if n is zero.
func sample(file string, n int) ([]recording, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	lines := slices.Collect(strings.Lines(strings.TrimSpace(string(text))))
	if n == 0 || n > len(lines) {
		n = len(lines)
	}
	recordings := make([]recording, n)
	for i := range recordings {
		line := (2*i + 1) * len(lines) / (2 * n)
		r := &recordings[i]
		if err := json.Unmarshal([]byte(lines[line]), r); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", file, line+1, err)
		}
		if len(r.Messages) == 0 || gjson.GetBytes(r.Messages[0], "role").Str != "system" {
			return nil, fmt.Errorf("%s:%d: the conversation does not start with a system message", file, line+1)
		}
	}
	return recordings, nil
}

func (b *cacheBenchmark) score(ctx context.Context, l *lab, name string, model *llama, recordings []recording) (*cacheScore, error) {
	s := &shim{model: model}
	upstream := httptest.NewServer(s)
	defer upstream.Close()
	addr := upstream.Listener.Addr().String()
	if name == lua || name == preface {
		p, err := l.launch(ctx, name, addr)
		if err != nil {
			return nil, err
		}
		defer p.stop()
		addr = p.addr
	}
	score := &cacheScore{prefixes: map[string]int{}}
	for _, r := range recordings {
		fmt.Fprintf(l.progress, "%s: %s\n", labels[name], r.ID)
		if err := b.replay(ctx, s, addr, r, name != noClock, score); err != nil {
			return nil, fmt.Errorf("%s: %w", r.ID, err)
		}
	}
	if score.requests == 0 {
		return nil, errors.New("no conversation has a second request")
	}
	return score, nil
}

// replay sends the request that led to each of r's assistant messages, starting from an empty cache.
func (b *cacheBenchmark) replay(ctx context.Context, s *shim, addr string, r recording, clock bool, score *cacheScore) error {
	if err := s.model.forget(ctx); err != nil {
		return err
	}
	turn := 0
	for i, m := range r.Messages {
		if gjson.GetBytes(m, "role").Str != "assistant" {
			continue
		}
		turn++
		line := ""
		if clock {
			line = time.Date(2027, 1, 2, 10, 0, 7*turn, 0, time.UTC).Format("Current time: 2006-01-02 15:04:05\n")
		}
		body, err := r.request(i, line)
		if err != nil {
			return err
		}
		s.answer.Store(&m)
		reply, header, err := post(ctx, "http://"+addr+chat.path, body)
		if err != nil {
			return err
		}
		u, err := readUsage(reply)
		switch {
		case err != nil:
			return err
		case turn == 1 && u.cached > 0:
			return fmt.Errorf("the cache was not empty: the opening request hit %d tokens", u.cached)
		case turn > 1:
			score.requests++
			score.prompt += u.prompt
			score.cached += u.cached
			if prefix, _, _ := strings.Cut(header.Get(prefixHeader), "; at="); prefix != "" {
				score.prefixes[prefix]++
			}
		}
		if turn == b.turns {
			break
		}
	}
	return nil
}

// request holds the first n messages, with line at the top of the system prompt.
func (r recording) request(n int, line string) ([]byte, error) {
	system, err := sjson.SetBytes(r.Messages[0], "content", line+gjson.GetBytes(r.Messages[0], "content").Str)
	if err != nil {
		return nil, err
	}
	return json.Marshal(struct {
		Model    string            `json:"model"`
		Messages []json.RawMessage `json:"messages"`
		Tools    json.RawMessage   `json:"tools,omitempty"`
	}{"bench", append([]json.RawMessage{system}, r.Messages[1:n]...), r.Tools})
}

func (b *cacheBenchmark) report(w io.Writer, conversations int, scores map[string]*cacheScore) {
	length := "whole"
	if b.turns > 0 {
		length = fmt.Sprintf("up to %d requests each", b.turns)
	}
	fmt.Fprintf(w, "%s. %d conversations, %s.\n", machine(), conversations, length)
	var rows [][]string
	for _, name := range b.contenders {
		s := scores[name]
		rows = append(rows, []string{labels[name], fmt.Sprint(s.requests), fmt.Sprint(s.prompt), fmt.Sprint(s.prompt - s.cached), fmt.Sprintf("%.1f%%", s.percent())})
	}
	benchkit.Table(w, "llama.cpp's prompt cache, after each opening request", []string{"Path", "Requests", "Prompt tokens", "Not cached", "Cached"}, rows)

	own := scores[preface]
	if own == nil {
		return
	}
	fmt.Fprintf(w, "\n- At least %g%% cached through preface: %s.\n", cachedTarget, verdict(own.percent() >= cachedTarget))
	if ideal := scores[noClock]; ideal != nil {
		gap := own.percent() - ideal.percent()
		fmt.Fprintf(w, "- Within %g points of no clock: %s (%+.1f).\n", gapTarget, verdict(gap >= -gapTarget), gap)
	}
	for _, prefix := range slices.Sorted(maps.Keys(own.prefixes)) {
		fmt.Fprintf(w, "- `%s: %s` on %d of %d requests.\n", prefixHeader, prefix, own.prefixes[prefix], own.requests)
	}
}
