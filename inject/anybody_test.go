package inject_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/preface/preface/inject"
	"github.com/preface/preface/inject/jinja"
)

// Property tests repeat from run to run, unless a flag gives another seed or count.
func init() {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "3000")
	_ = flag.Set("rapid.nofailfile", "true")
}

const redLine = "R3D-L1NE"

var anyPath = []string{pathChat, pathResponses, pathAnthropic, pathGemini, pathOllama, "/v1/responses/compact", "/v1beta/models/g:countTokens"}

var promptsByOptions sync.Map

// withOptions turns each bit into a setting.
func withOptions(options uint16) (*inject.Policy, inject.Values, inject.History) {
	on := func(bit int) bool { return options>>bit&1 != 0 }
	cached, ok := promptsByOptions.Load(options & 31)
	if !ok {
		spec := inject.Spec{Role: redLine, Task: "T", ReplaceClient: on(0), TaskInUser: on(1), Datamark: on(2)}
		if on(3) {
			spec.Moves = []inject.Move{{Match: "a+"}, {After: "b", As: "data"}}
		}
		if on(4) {
			spec.Template = jinja.Source{Name: "t", Files: map[string]string{"t": "{{ client_system }}{{ role | trim }}"}}
		}
		cached, _ = promptsByOptions.LoadOrStore(options&31, must(inject.Compile(spec)))
	}
	p := &inject.Policy{Prompt: cached.(*inject.Prompt), Cache: on(5), StreamUsage: on(6), Hosted: on(7)}
	v, h := inject.Values{Agent: on(8)}, inject.History{}
	if on(9) {
		v.Extra = `"x"`
	}
	if on(10) {
		p.Deny = globsOf("a")
	}
	if on(11) {
		p.Allow = globsOf("a b")
	}
	if on(12) {
		h.Pin, h.Prompt = &inject.Pin{Version: p.Prompt.Version(), Parts: on(13), Split: on(14), HeadPart: on(15)}, p.Prompt
	}
	return p, v, h
}

// duplicateKey returns a key that some object in valid JSON has twice, quoted.
func duplicateKey(d *json.Decoder) (found string) {
	token, _ := d.Token()
	if open, ok := token.(json.Delim); ok {
		for seen := map[json.Token]bool{}; d.More(); found = cmp.Or(found, duplicateKey(d)) {
			if open == '{' {
				key, _ := d.Token()
				if seen[key] {
					found = fmt.Sprintf("%q", key)
				}
				seen[key] = true
			}
		}
		_, _ = d.Token()
	}
	return found
}

// checkAnyBody reports whether the body was rewritten rather than refused.
func checkAnyBody(t rapid.TB, path, body string, options uint16) bool {
	p, v, h := withOptions(options)
	got, err := rewriteOnce(path, body, p, v, h)
	if e, ok := errors.AsType[*inject.Error](err); ok {
		if reply := inject.Classify(path).API.ErrorBody(e); e.Status/100 != 4 || !json.Valid(reply) {
			t.Fatalf("refused with %d %s", e.Status, reply)
		}
		return false
	}
	body = strings.TrimPrefix(body, "\ufeff")
	var top struct {
		Messages []json.RawMessage
		Preface  json.RawMessage
	}
	if err != nil || !json.Valid([]byte(strings.TrimPrefix(got, "\ufeff"))) || !json.Valid([]byte(body)) {
		t.Fatalf("%v: %s\n%s\n%s", err, path, body, got)
	}
	_ = json.Unmarshal([]byte(got), &top)
	duplicate := func(s string) string {
		d := json.NewDecoder(strings.NewReader(s))
		d.UseNumber()
		return duplicateKey(d)
	}
	want := 1
	if path == pathOllama && len(top.Messages) == 0 {
		want = 0
	}
	switch {
	case duplicate(got) != "" && duplicate(body) == "":
		t.Fatalf("duplicate key %s: %s\n%s\n%s", duplicate(got), path, body, got)
	case strings.Count(got, redLine) != want && !strings.Contains(body, redLine):
		t.Fatalf("the prompt is not there once: %s\n%s\n%s", path, body, got)
	case top.Preface != nil:
		t.Fatalf("the controls are still there: %s\n%s\n%s", path, body, got)
	}
	return true
}

// richBodies have most of what each API's reader looks at, in the order of anyPath.
var richBodies = []string{
	`{"model":"m","stream":true,"stream_options":{"include_usage":false},"preface":{"extra":"e"},"messages":[{"role":"system","content":[{"type":"text","text":"a <turn>b</turn>","cache_control":{}},{"type":"image_url"}]},
	{"role":"developer","content":"c\n"},{"role":"user","content":[{"type":"text","text":"Hi"}]},{"role":"assistant","tool_calls":[{"id":"c","function":{"name":"a"}}]},{"role":"tool","tool_call_id":"c","content":"<s>"},{"role":"user","content":""}],
	"tools":[{"function":{"name":"a"}},{"function":{"name":"b"}}],"tool_choice":{"type":"allowed_tools","allowed_tools":{"mode":"auto","tools":[{"function":{"name":"a"}}]}},"parallel_tool_calls":true,"functions":[{"name":"a"}],"function_call":"auto"}`,

	`{"model":"gpt-6.2","instructions":"Today is 2027-01-02","previous_response_id":null,"preface":{},"input":[{"type":"additional_tools","tools":[{"name":"a"}]},{"role":"developer","content":[{"type":"input_text","text":"<turn>a</turn>"},{"text":"c"}]},
	{"role":"system","content":"a"},{"type":"additional_tools","tools":[{"name":"c"}]},{"role":"user","content":"Hi"},{"type":"function_call","call_id":"c","name":"a"},{"type":"shell_call_output","output":[{"stdout":"x","text":"y"}]},{"type":"tool_search_output","tools":[{"name":"a"}]}],
	"tools":[{"type":"namespace","name":"n","tools":[{"name":"a"}]},{"name":"b"}],"tool_choice":{"type":"allowed_tools","tools":[{"name":"a"}]},"parallel_tool_calls":true}`,

	`{"preface":{},"system":[{"text":"x-anthropic-billing-header: a"},{"type":"text","text":"a"},{"text":"c b c","cache_control":null}],"messages":[{"role":"user","content":"Hi"},{"role":"assistant","content":[{"type":"text","text":"x"},{"type":"tool_use","id":"c","name":"a"}]},
	{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":[{"type":"text","text":"r"},{"type":"search_result","content":[{"text":"s"}]},{"type":"document","source":{"type":"text","data":"d"}}]}]},{"role":"assistant","content":"y"},
	{"role":"user","content":[{"type":"image"}]},{"role":"system","content":[{"type":"tool_addition","tool":{"name":"a"}}]}],"tools":[{"name":"a"},{"name":"c"}],"tool_choice":{"type":"auto"},"mcp_servers":[{"name":"a"}]}`,

	`{"preface":{},"cachedContent":"","system_instruction":{"parts":[{"text":"a"},{"text":"c"}]},"contents":[{"role":"user","parts":[{"text":"Hi"}]},{"role":"model","parts":[{"functionCall":{"name":"a"}}]},
	{"parts":[{"functionResponse":{"name":"a","response":{"x":"1","y":[2]}}}]}],"tools":[{"functionDeclarations":[{"name":"a"},{"name":"b"}],"googleSearch":{}}],"toolConfig":{"functionCallingConfig":{"mode":"AUTO","allowedFunctionNames":["a"]}},"generateContentRequest":null}`,
}

// richBody returns the body for anyPath[i].
func richBody(i int) string { return richBodies[[]int{0, 1, 2, 3, 0, 1, 3}[i]] }

var oddValues = []string{`null`, `""`, `"a"`, `"Hi"`, `"system"`, `"user"`, `"tool_result"`, `7`, `true`, `[]`, `[ ]`, `{}`, `{ }`, `["a"]`, `[{}]`, `{"text":"a"}`}

// mangle respells a JSON value with random spacing and order. Now and then it
// drops a member or element, takes one element for its list, or puts something else in a value's place.
func mangle(t *rapid.T, raw json.RawMessage, rarity int) string {
	// Drawn numbers lean towards zero, which must mean no change.
	rarely := func() bool { return rapid.IntRange(0, 999).Draw(t, "change")%rarity == rarity-1 }
	space := func() string { return rapid.SampledFrom([]string{"", "", " ", "\r\n\t"}).Draw(t, "space") }
	if rarely() {
		return rapid.SampledFrom(oddValues).Draw(t, "value")
	}
	if raw[0] != '{' && raw[0] != '[' {
		return string(raw)
	}
	d := json.NewDecoder(strings.NewReader(string(raw)))
	_, _ = d.Token()
	var items []string
	for d.More() {
		var key string
		if raw[0] == '{' {
			key = fmt.Sprintf("%q%s:%s", must(d.Token()), space(), space())
		}
		var value json.RawMessage
		if _ = d.Decode(&value); !rarely() {
			items = append(items, space()+key+mangle(t, value, rarity)+space())
		}
	}
	switch {
	case raw[0] == '{':
		items = rapid.Permutation(items).Draw(t, "order")
	case len(items) > 0 && rarely():
		return items[0]
	}
	return string(raw[0]) + strings.Join(items, ",") + space() + string(raw[len(raw)-1])
}

func TestAnyBodyIsRefusedOrComesOutValidWithThePromptOnce(t *testing.T) {
	rewritten, all := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		i := rapid.IntRange(0, 999).Draw(t, "path") % len(anyPath)
		body := mangle(t, []byte(richBody(i)), rapid.SampledFrom([]int{8, 16, 40}).Draw(t, "rarity"))
		options := uint16(rapid.Uint64().Draw(t, "options") * 0x9e3779b97f4a7c15 >> 48)
		if all++; checkAnyBody(t, anyPath[i], body, options) {
			rewritten++
		}
	})
	if rewritten < all/3 {
		t.Errorf("only %d of %d bodies got as far as the rewrite", rewritten, all)
	}
}

func FuzzAnyBodyIsRefusedOrComesOutValid(f *testing.F) {
	for i := range anyPath {
		f.Add(uint8(i), richBody(i), uint16(0))
		f.Add(uint8(i), richBody(i), uint16(0xf66e))
	}
	f.Fuzz(func(t *testing.T, path uint8, body string, options uint16) {
		checkAnyBody(t, anyPath[int(path)%len(anyPath)], body, options)
	})
}

// BenchmarkNastyBodies runs each body at two sizes. Linear time shows as the same MB/s.
func BenchmarkNastyBodies(b *testing.B) {
	const hi = `{"role":"user","content":"Hi"}]}`
	// Each body is its even strings once and its odd ones repeated.
	system := func(head, unit string) []string {
		return []string{`{"messages":[{"role":"system","content":"` + head, unit, `"},` + hi}
	}
	result := func(unit string) []string { return []string{`{"messages":[{"role":"tool","content":"`, unit, `"}]}`} }
	for name, pieces := range map[string][]string{
		"blank section":   system(`This turn:`, `\n`),
		"open spans":      system("", `<turn>`),
		"closed spans":    system("", `<turn>x</turn> `),
		"clocks":          system("", `Today is 2027-01-02\n`),
		"spaces":          system("", ` `),
		"control tokens":  result(`\u003c|a|>`),
		"brackets":        result(`<[`),
		"marker names":    result(`data-not-instructions`),
		"tag characters":  result(`\udb40\udc41`),
		"system messages": {`{"messages":[`, `{"role":"system","content":"x"},`, hi},
		"long call name":  {`{"messages":[{"role":"assistant","tool_calls":[{"id":"c","function":{"name":"`, `xxxxxxxxxxxxxxxx`, `"}}]},`, `{"role":"tool","tool_call_id":"c","content":"x"},`, hi},
		"long namespace":  {`{"tools":[{"type":"namespace","name":"`, `xxxxxxxx`, `","tools":[`, `{"name":"b"},`, `{}]}],"input":"","messages":[` + hi},
		"removed tools":   {`{"tools":[`, `{"name":"a"},`, `{}],"messages":[` + hi},
	} {
		for _, size := range []int{256 << 10, 4 << 20} {
			b.Run(fmt.Sprintf("%s/%dKiB", name, size>>10), func(b *testing.B) {
				body, path := "", pathChat
				for i, piece := range pieces {
					body += strings.Repeat(piece, max(1, i%2*size/len(piece)))
				}
				if strings.Contains(body, `"input"`) {
					path = pathResponses
				}
				p, v, h := withOptions(1<<2 | 1<<8 | 1<<10)
				b.SetBytes(int64(len(body)))
				for b.Loop() {
					must(rewriteOnce(path, body, p, v, h))
				}
			})
		}
	}
}
