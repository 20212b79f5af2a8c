package reply

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/preface/preface/inject/scan"
)

const eventStream = "text/event-stream"

func sse(events ...string) string {
	return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n"
}

// A framing is one way to send a list of events.
type framing struct {
	name, contentType string
	encode            func(events []string) string
}

func sseWith(name string, oldNew ...string) framing {
	return framing{name, "Text/Event-Stream; charset=utf-8", func(events []string) string {
		return strings.NewReplacer(oldNew...).Replace(sse(events...))
	}}
}

var framings = []framing{
	sseWith("LF"),
	sseWith("CRLF", "\n", "\r\n"),
	sseWith("CR", "\n", "\r"),
	sseWith("other fields", "data: ", "event: x\n: comment\ndata:", "\n\n", "\nid: 1\n\n"),
	sseWith("several data lines", `,"`, ",\r\ndata: \""),
	sseWith("long lines", `{"`, "{"+strings.Repeat(" ", lineWindow-8)+`"`),
	{"BOM and no last newline", eventStream, func(e []string) string { return "\uFEFF" + strings.TrimSpace(sse(e...)) }},
	{"NDJSON", "application/x-ndjson", func(e []string) string { return strings.Join(e, "\n") }},
	{"array", "application/json", func(e []string) string { return "[" + strings.Join(e, ",\r\n") + "]" }},
}

// relay feeds stream in pieces of up to longest bytes, through a buffer that it
// then overwrites, and returns what the tap lets through.
func relay(tap *Tap, stream string, seed uint64, longest int) string {
	random := rand.New(rand.NewPCG(seed, 0))
	var out []byte
	for stream != "" {
		piece := []byte(stream[:min(len(stream), 1+random.IntN(longest))])
		out = append(out, tap.Feed(piece)...)
		stream = stream[len(piece):]
		clear(piece)
	}
	return string(append(out, tap.End()...))
}

func wantReply(t *testing.T, got, want *Reply) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("\n got %+v\nwant %+v", got, want)
	}
}

func TestAReplyReadsTheSameHoweverItArrives(t *testing.T) {
	for _, s := range samples {
		t.Run(s.name, func(t *testing.T) {
			wantReply(t, Read(s.format, []byte(s.whole)), &s.want)
			tap := NewTap(s.format, "application/json", true)
			if got := relay(tap, s.whole, 0, 9); got != s.whole {
				t.Fatalf("relayed %q", got)
			}
			wantReply(t, tap.Reply(), &s.want)
		})
		for _, f := range framings {
			if s.format == Chat && strings.HasPrefix(f.contentType, "application/") {
				continue // [DONE] is not JSON
			}
			t.Run(s.name+"/"+f.name, func(t *testing.T) {
				stream := f.encode(s.events)
				for seed := range 40 {
					tap := NewTap(s.format, f.contentType, false)
					if got := relay(tap, stream, uint64(seed), 1+seed*seed*seed); got != stream {
						t.Fatalf("relayed %q", got)
					}
					wantReply(t, tap.Reply(), &s.want)
				}
			})
		}
	}
}

func TestUsageIsOnlyWhatWasReported(t *testing.T) {
	for body, want := range map[string]Usage{
		`{"usage":null}`: {},
		`{"usage":{"prompt_tokens":9,"prompt_cache_hit_tokens":4}}`:                     {Input: n(9), Cached: n(4)},
		`{"usage":{"prompt_tokens":9,"prompt_tokens_details":null}}`:                    {Input: n(9)},
		`{"usage":{"prompt_tokens_details":{"created_cache_tokens":3}}}`:                {CacheWrite: n(3)},
		`{"timings":{"cache_n":4,"prompt_n":5,"predicted_n":2}}`:                        {Input: n(9), Cached: n(4), Output: n(2)},
		`{"usage":{"prompt_tokens":10},"timings":{"cache_n":0,"prompt_n":5}}`:           {Input: n(10), Cached: n(0)},
		`{"usage":{"prompt_tokens":-1,"completion_tokens":1e99}}`:                       {},
		`{"usage":{"prompt_tokens":"9","completion_tokens":NaN},"timings":{"cache_n"}}`: {},
	} {
		if got := Read(Chat, []byte(body)).Usage; got != want {
			t.Errorf("%s: got %+v, want %+v", body, got, want)
		}
	}
}

func TestACutOrFailedReplyIsNotFinished(t *testing.T) {
	for _, c := range []struct {
		format Format
		stream string
	}{
		{Chat, sse(`{"choices":[{"index":0,"finish_reason":"stop"}]}`, `{"choices":[{"index":1,"delta":{}}]}`)},
		{Chat, sse(`{"choices":[{"delta":{},"finish_reason":"error"}],"error":{}}`, "[DONE]")},
		{Chat, `data: {"choices":[{"finish_reason":"stop","delta":{"content":"cut`},
		{Responses, sse(`{"type":"response.failed","response":{"status":"failed","output":[]}}`)},
		{Responses, sse(`{"status":"queued","output":[]}`)},
		{Anthropic, sse(`{"type":"error"}`, `{"type":"message_stop"}`)},
		{Gemini, sse(`{"candidates":[{"content":{"parts":[{"text":"a"}]}}]}`) + `{"error":{"code":500}}`},
		{Ollama, sse(`{"message":{"content":"a"},"done":false}`, `{"error":"gone"}`)},
	} {
		tap := NewTap(c.format, eventStream, false)
		if relay(tap, c.stream, 0, 50); tap.Reply().Finished {
			t.Errorf("finished: %s", c.stream)
		}
	}
	for _, s := range samples {
		if Read(s.format, []byte(s.whole[:len(s.whole)-1])).Finished {
			t.Errorf("%s: a cut body is finished", s.name)
		}
	}
}

func TestHidingUsageRemovesThatChunkAlone(t *testing.T) {
	s := samples[0]
	rest := slices.Delete(slices.Clone(s.events), len(s.events)-2, len(s.events)-1)
	for _, f := range framings[:7] {
		for seed := range 40 {
			tap := NewTap(Chat, f.contentType, true)
			if got, want := relay(tap, f.encode(s.events), uint64(seed), 1+seed*seed*seed), f.encode(rest); got != want {
				t.Fatalf("%s:\n got %q\nwant %q", f.name, got, want)
			}
			wantReply(t, tap.Reply(), &s.want)
		}
	}
}

func TestHidingUsageDelaysNoOtherEvent(t *testing.T) {
	tap := NewTap(Chat, eventStream, true)
	for _, piece := range []string{
		": keep-alive\r\n",
		sse(`{"choices":[{"delta":{"content":"a"}}],"usage":{"prompt_tokens":1}}`),
		"data: {}\r\n\r", "\n",
		sse(`{"choices":[],"usage":{},"error":{"message":"gone"}}`),
		"data: " + strings.Repeat(" ", maxHeld), "too long to hold", "\n\n",
	} {
		if got := tap.Feed([]byte(piece)); string(got) != piece {
			t.Fatalf("fed %.80q, got %.80q", piece, got)
		}
	}
}

func TestReadingResumesAfterAnEventThatIsTooLarge(t *testing.T) {
	filler := bytes.Repeat([]byte("x"), 1<<20)
	for contentType, prefix := range map[string]string{eventStream: "data: ", "application/x-ndjson": ""} {
		tap := NewTap(Ollama, contentType, false)
		tap.Feed([]byte(prefix + `{"message":{"content":"`))
		for range maxEvent/len(filler) + 2 {
			tap.Feed(filler)
		}
		if held := cap(tap.sse.line.bytes) + cap(tap.sse.data.bytes) + cap(tap.json.object.bytes); held != 0 {
			t.Errorf("%s: still holds %d bytes", contentType, held)
		}
		tap.Feed([]byte("\"}}\n\n" + prefix + `{"message":{"content":"a"},"done":true}` + "\n\n"))
		wantReply(t, tap.Reply(), &Reply{Finished: true, Choices: []Choice{said("a")}})
	}
}

func TestAnEndlessReplyStaysWithinItsLimits(t *testing.T) {
	tap := NewTap(Chat, eventStream, false)
	text := strings.Repeat("x", maxText/maxCalls)
	for i := range maxCalls + 10 {
		tap.Feed(fmt.Appendf(nil, sse(`{"choices":[{"index":%de9},{"index":-1},{"index":0,"delta":{"content":%q,"tool_calls":[{"index":%d}]}}]}`), i, text, i*1000))
	}
	if c := tap.Reply().Choices; len(c) != 1 || len(c[0].Text) != maxText || len(c[0].Calls) != maxCalls {
		t.Errorf("%d choices, %d bytes, %d calls", len(c), len(c[0].Text), len(c[0].Calls))
	}
}

func TestDeepNestingIsPassedOver(t *testing.T) {
	nested := func(s string, depth int) []byte {
		return []byte(`{"deep":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + "," + s[1:])
	}
	for _, s := range samples {
		wantReply(t, Read(s.format, nested(s.whole, scan.MaxDepth-1)), &s.want)
		wantReply(t, Read(s.format, nested(s.whole, 1<<20)), &Reply{})
	}
}

func FuzzSplittingChangesNothing(f *testing.F) {
	for _, s := range samples {
		f.Add(uint8(s.format), false, s.whole, uint64(1))
		f.Add(uint8(s.format), true, sse(s.events...), uint64(2))
		f.Add(uint8(s.format), true, framings[1].encode(s.events), uint64(3))
	}
	f.Fuzz(func(t *testing.T, format uint8, isSSE bool, stream string, seed uint64) {
		if len(stream) > maxHeld {
			t.Skip("what is hidden may depend on the split")
		}
		contentType := map[bool]string{true: eventStream}[isSSE]
		whole, split := NewTap(Format(format%5), contentType, true), NewTap(Format(format%5), contentType, true)
		want := relay(whole, stream, 0, 1<<30)
		if got := relay(split, stream, seed, 7); got != want || !strings.Contains(stream, "usage") && !strings.Contains(stream, `\u`) && got != stream {
			t.Fatalf("relayed %q whole and %q split", want, got)
		}
		wantReply(t, split.Reply(), whole.Reply())
		if u := whole.Reply().Usage; min(u.Input.N, u.Cached.N, u.CacheWrite.N, u.Output.N) < 0 {
			t.Fatalf("negative usage: %+v", u)
		}
	})
}

func BenchmarkTextDelta(b *testing.B) {
	chat := sse(`{"id":"chatcmpl-0123456789abcdefghijklmnopqrs","object":"chat.completion.chunk","created":1800000000,"model":"gpt-4.1-2025-04-14","system_fingerprint":"fp_0123456789","choices":[{"index":0,"delta":{"content":" word"},"logprobs":null,"finish_reason":null}],"usage":null}`)
	for _, c := range []struct {
		name               string
		format             Format
		contentType, event string
		hide               bool
	}{
		{"chat", Chat, eventStream, chat, false},
		{"chat hiding usage", Chat, eventStream, chat, true},
		{"responses", Responses, eventStream, "event: response.output_text.delta\n" + sse(`{"type":"response.output_text.delta","sequence_number":4,"item_id":"msg_0123456789abcdef0123456789abcdef","output_index":0,"content_index":0,"delta":" word","logprobs":[]}`), false},
		{"anthropic", Anthropic, eventStream, "event: content_block_delta\n" + sse(`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":" word"}}`), false},
		{"gemini", Gemini, eventStream, sse(`{"candidates":[{"content":{"parts":[{"text":" word"}],"role":"model"},"index":0}],"usageMetadata":{"promptTokenCount":90,"candidatesTokenCount":7,"totalTokenCount":97},"modelVersion":"gemini-2.5-flash","responseId":"0123456789abcdefghijkl"}`), false},
		{"ollama", Ollama, "application/x-ndjson", `{"model":"llama3.2","created_at":"2026-01-02T03:04:05.678901Z","message":{"role":"assistant","content":" word"},"done":false}` + "\n", false},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			tap, event := NewTap(c.format, c.contentType, c.hide), []byte(c.event)
			for b.Loop() {
				tap.Feed(event)
				tap.reply.Choices[0].Text, tap.textSize = tap.reply.Choices[0].Text[:0], 0
			}
		})
	}
}
