package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/preface/preface/inject/reply"
)

// need skips a test that lacks something, except in CI.
func need(t *testing.T, what string, err error) {
	t.Helper()
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("needs %s: %v", what, err)
	} else if err != nil {
		t.Skipf("needs %s: %v", what, err)
	}
}

func needNginx(t *testing.T) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the benchmark runs on Linux")
	}
	p, err := (&lab{dir: t.TempDir()}).launch(t.Context(), lua, "127.0.0.1:1") // is sent nothing
	need(t, "nginx with Lua", err)
	p.stop()
}

func bench(t *testing.T, args ...string) string {
	t.Helper()
	var out bytes.Buffer
	if err := run(t.Context(), args, &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func wantLines(t *testing.T, out string, patterns ...string) {
	t.Helper()
	for _, p := range patterns {
		if !regexp.MustCompile("(?m)^" + p + "$").MatchString(out) {
			t.Errorf("no line matches %s in:\n%s", p, out)
		}
	}
}

func body(s *script, turn int) []byte {
	return append(bytes.Clone(s.history[:s.turns[turn].cut]), s.closing...)
}

func TestBodiesAreWhatTheirNamesSay(t *testing.T) {
	for i, results := range []int{0, 20, 200} {
		s, total, seeds := sizes[i], 0, []int{connections, 4, 1}[i]
		for seed := range seeds {
			b := body(newScript(compose(s, seed), chat, once), 0)
			total += len(b)
			got := gjson.GetBytes(b, `[messages.#,messages.#(role=="tool")#|#]`).Raw
			if want := fmt.Sprintf("[%d,%d]", s.messages, results); got != want || len(gjson.GetBytes(b, "tools").Array()) != s.tools {
				t.Errorf("%s: messages and results are %s, want %s, with %d tools", s.name, got, want, s.tools)
			}
		}
		if mean := total / seeds; mean < s.bytes*97/100 || mean > s.bytes*103/100 {
			t.Errorf("%s: the mean body is %d bytes", s.name, mean)
		}
	}
}

func TestRenewedConversationRepeatsNoMessage(t *testing.T) {
	s := newScript(compose(sizes[1], 0), chat, once)
	seen := map[string]bool{}
	for range 3 {
		s.renew()
		for _, m := range gjson.GetBytes(body(s, 0), "messages").Array() {
			if seen[m.Raw] {
				t.Fatalf("sent twice: %.200s", m.Raw)
			}
			seen[m.Raw] = true
		}
	}
}

func TestGrowingConversationResendsEachReply(t *testing.T) {
	for _, size := range sizes[:2] {
		s := newScript(compose(size, 0), chat, growing)
		s.renew()
		if len(s.turns) != growingTurns {
			t.Fatalf("%s: %d turns", size.name, len(s.turns))
		}
		for i := 1; i < len(s.turns); i++ {
			added := s.history[s.turns[i-1].cut:s.turns[i].cut]
			if got := gjson.GetBytes(s.turns[i-1].reply, "choices.0.message").Raw; got == "" || !bytes.HasPrefix(added, []byte(","+got+",")) {
				t.Errorf("%s: turn %d adds %.200s, not the reply %s", size.name, i, added, got)
			}
		}
	}
}

func TestEveryShapeCarriesTheSameReplies(t *testing.T) {
	formats := map[*shape]reply.Format{chat: reply.Chat, responses: reply.Responses, anthropic: reply.Anthropic, gemini: reply.Gemini, ollama: reply.Ollama}
	c := compose(sizes[1], 0)
	for _, shape := range shapes {
		s := newScript(c, shape, growing)
		for i, turn := range s.turns {
			if !json.Valid(body(s, i)) || !json.Valid(turn.reply) {
				t.Fatalf("%s: turn %d is not JSON", shape.name, i)
			}
			r := reply.Read(formats[shape], turn.reply)
			if !r.Finished || r.Usage.Input.N != 1200 || r.Usage.Output.N != 40 {
				t.Fatalf("%s: turn %d reads as %+v", shape.name, i, r)
			}
			m := c.messages[c.nominal+2*(i-nominalTurn)]
			got, want := []string{string(r.Choices[0].Text)}, []string{m.text}
			for _, call := range r.Choices[0].Calls {
				got = append(got, call.Name)
			}
			if m.role == call {
				want = []string{"", m.tool}
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("%s: turn %d says %q, want %q", shape.name, i, got, want)
			}
		}
	}
}

func TestProxyThatSkipsTheRewriteIsCaught(t *testing.T) {
	m, err := startMock()
	if err != nil {
		t.Fatal(err)
	}
	defer m.listener.Close()
	scripts := []*script{newScript(compose(sizes[1], 0), chat, growing)}
	none := &contender{addr: m.listener.Addr().String()}
	if seen, err := play(t.Context(), m, none, scripts, 2); err != nil || len(seen.latencies) != 2*growingTurns {
		t.Errorf("forwarding only: %d requests, %v", len(seen.latencies), err)
	}
	none.rewrites = true
	if _, err := play(t.Context(), m, none, scripts, 1); err == nil || !strings.Contains(err.Error(), "not rewritten") {
		t.Errorf("claiming to rewrite: %v", err)
	}
}

func TestRatiosAreHeldToTheirTargets(t *testing.T) {
	base := &cell{cpu: []float64{900, 660, 600}}
	for own, want := range map[float64]string{
		220: "1/3.00 at most 1/2.20: met",
		330: "1/2.00 at most 1/2.20: **missed**",
		990: "1.50 at most 1/2.20: **missed**",
	} {
		if got := strings.Join(compare(&cell{cpu: []float64{own}}, base, baselineTargets["64k/new"]), " "); got != want {
			t.Errorf("%g µs: got %q, want %q", own, got, want)
		}
	}
}

func TestBothBenchmarksRunEveryContender(t *testing.T) {
	needNginx(t)
	l := &lab{progress: io.Discard}
	if err := l.prepare(t.Context(), t.TempDir()); err != nil {
		t.Fatal(err)
	}

	// First, because the other pins this process to one CPU.
	t.Run("cache", func(t *testing.T) {
		_, err := exec.LookPath("llama-server")
		need(t, "llama-server", err)
		model, _ := filepath.Abs(filepath.Join(os.Getenv("PREFACE_TEST_DATA"), "..", "model"))
		_, err = os.Stat(filepath.Join(model, "tiny.gguf"))
		need(t, "the model beside PREFACE_TEST_DATA", err)

		dir := t.TempDir()
		if err := os.CopyFS(filepath.Join(dir, "data"), os.DirFS("testdata")); err != nil {
			t.Fatal(err)
		}
		if err := os.Symlink(model, filepath.Join(dir, "model")); err != nil {
			t.Fatal(err)
		}
		t.Setenv("PREFACE_TEST_DATA", filepath.Join(dir, "data"))

		// Token counts are exact, so unlike times they can be held to a level.
		wantLines(t, bench(t, "cache", "--binary", l.binary),
			`\| direct \| 3 \| \d+ \| \d+ \| [1-3]?\d\.\d% \|`,
			`\| nginx \+ Lua \| 3 \| \d+ \| \d+ \| [1-4]?\d\.\d% \|`,
			`\| preface \| 3 \| \d+ \| \d+ \| [7-9]\d\.\d% \|`,
			`\| direct, no clock \| 3 \| \d+ \| \d+ \| [7-9]\d\.\d% \|`,
			"- `X-Preface-Prefix: stable` on 3 of 3 requests.")
	})

	t.Run("speed", func(t *testing.T) {
		const cpu = ` [\d.]+ \([\d.–]+\) \|`
		wantLines(t, bench(t, "--binary", l.binary, "--workloads", "^64k|^1k/new|stream", "--rounds", "1", "--scale", "0.001", "--quiet", "5ms"),
			`\| 1 KB, new \|(`+cpu+`){3} [\d./]+ \| at most 1.25: .*`,
			`\| 64 KB, growing \|(`+cpu+`){3} .*`,
			`\| streamed event \|(`+cpu+`){3} .*`,
			`\| 64 KB \|( [1-9]\d* / [1-9]\d* \|){3}`,
			`\| 64 KB, Gemini \| [\d.]+ \|`+cpu+` .* at most 1.30: .*`,
			`preface reported a stable prefix on 224 of 224 later turns.*`)
	})
}
