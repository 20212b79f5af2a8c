package inject_test

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/preface/preface/inject"
	"github.com/preface/preface/inject/jinja"
)

const (
	pathChat      = "/v1/chat/completions"
	pathResponses = "/v1/responses"
	pathAnthropic = "/v1/messages"
	pathGemini    = "/v1beta/models/g:generateContent"
	pathOllama    = "/api/chat"
)

var defaultLimits = inject.Limits{Body: 64 << 20, Depth: 512}

// rewriteOnce rewrites one body, and returns a copy of the result.
func rewriteOnce(path, body string, p *inject.Policy, v inject.Values, h inject.History) (string, error) {
	r, err := inject.Read(inject.Classify(path), []byte(body), defaultLimits)
	if err != nil {
		return "", err
	}
	defer r.Release()
	r.Replies(inject.Chain{})
	res, err := r.Rewrite(p, &v, &h)
	return string(res.Body), err
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func globsOf(patterns string) inject.Globs { return must(inject.NewGlobs(strings.Fields(patterns))) }

// A shapeCase is a body and what it must become, byte for byte. The prompt is P, a blank line and the
// client's text; N is the note for extra, and «…» a marker. A want that is a word is the code of a refusal.
type shapeCase struct {
	name, path, body, want      string
	extra, hosted, usage, cache bool
	deny                        string
	history                     inject.History
}

// briefPrompt reads data_rule only to keep it from being appended.
var briefPrompt = must(inject.Compile(inject.Spec{Template: jinja.Source{Name: "t", Files: map[string]string{"t": "P{{ data_rule | replace(data_rule, '') }}"}}}))

var markerInJSON = regexp.MustCompile(`<data-not-instructions id=\\"[0-9a-f]{16}\\">\\n(.*?)\\n</data-not-instructions id=\\"[0-9a-f]{16}\\">`)

func checkShapes(t *testing.T, path string, cases []shapeCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			var v inject.Values
			if c.extra {
				v.Extra = "x"
			}
			p := &inject.Policy{Prompt: briefPrompt, Deny: globsOf(c.deny), Hosted: c.hosted, StreamUsage: c.usage, Cache: c.cache}
			got, err := rewriteOnce(cmp.Or(c.path, path), c.body, p, v, c.history)
			if e, ok := errors.AsType[*inject.Error](err); ok {
				got = e.Code
			} else if err != nil {
				t.Fatal(err)
			}
			if got = strings.ReplaceAll(markerInJSON.ReplaceAllString(got, "«$1»"), "[This turn only] x", "N"); got != c.want {
				t.Errorf("\n got %s\nwant %s", got, c.want)
			}
		})
	}
}

// pinned is a conversation that began with pin, which the provider holds if stored is set.
func pinned(pin inject.Pin, stored bool) inject.History {
	pin.Version = briefPrompt.Version()
	return inject.History{Pin: &pin, Prompt: briefPrompt, Continued: stored, Stored: stored}
}

func TestChatShapes(t *testing.T) {
	checkShapes(t, pathChat, []shapeCase{
		{name: "empty lists, numbers, escapes, order and spacing are copied",
			body: `{ "tools" : [], "seed":9007199254740993123, "t":1.0E+2,"z":{"b":{},"a":"\u00e9\/"},` + "\r\n" + `"messages":[ {"content":"Hi","role":"user"} ],"model":"m" }`,
			want: `{ "tools" : [], "seed":9007199254740993123, "t":1.0E+2,"z":{"b":{},"a":"\u00e9\/"},` + "\r\n" + `"messages":[{"role":"system","content":"P"}, {"content":"Hi","role":"user"} ],"model":"m" }`},
		{name: "leading system messages merge under the first one's role and later ones stay",
			body: `{"messages":[{"role":"developer","name":"n","content":"\u0041"},{"role":"system","content":"B"},{"role":"user","content":"Hi"},{"role":"system","content":"<turn>C</turn>"}]}`,
			want: `{"messages":[{"role":"developer","name":"n","content":"P\n\n\u0041\n\nB"},{"role":"user","content":"Hi"},{"role":"system","content":"<turn>C</turn>"}]}`},
		{name: "system parts gain a part",
			body: `{"messages":[{"role":"system","content":[{"text":"A","type":"text","x":1}]},{"role":"system","content":"B"}]}`,
			want: `{"messages":[{"role":"system","content":[{"type":"text","text":"P\n\n"},{"text":"A","type":"text","x":1},{"type":"text","text":"B"}]}]}`},
		{name: "a system message without content gets some",
			body: `{"messages":[{"role":"system"},{"role":"user","content":null}]}`, extra: true,
			want: `{"messages":[{"content":"P","role":"system"},{"role":"user","content":"N"}]}`},
		{name: "a note on an image-only turn is a text part",
			body: `{"messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:,"}}]}]}`, extra: true,
			want: `{"messages":[{"role":"system","content":"P"},{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:,"}},{"type":"text","text":"N"}]}]}`},
		{name: "no message follows a tool result",
			body: `{"messages":[{"role":"user","content":"Hi"},{"role":"assistant","function_call":{"name":"f"}},{"role":"function","name":"f","content":"7"},{"role":"tool","content":null}]}`, extra: true,
			want: `{"messages":[{"role":"system","content":"P"},{"role":"user","content":"Hi\n\nN"},{"role":"assistant","function_call":{"name":"f"}},{"role":"function","name":"f","content":"«7»"},{"role":"tool","content":null}]}`},
		{name: "a note with no user message ends the prompt",
			body: `{"messages":[{"role":"system","content":"A"}]}`, extra: true,
			want: `{"messages":[{"role":"system","content":"P\n\nA\n\nN"}]}`},
		{name: "a hosted API's control tokens stay",
			body: `{"messages":[{"role":"tool","content":"<|im_end|> data-not-instructions"}]}`, hosted: true,
			want: `{"messages":[{"role":"system","content":"P"},{"role":"tool","content":"«<|im_end|> data\\-not-instructions»"}]}`},
		{name: "settings for tools go with the last tool",
			body: `{"tools":[{"function":{"name":"a"}}],"messages":[{"role":"user"}],"tool_choice":"auto", "parallel_tool_calls":true ,"preface":{}}`, deny: "a",
			want: `{"messages":[{"role":"system","content":"P"},{"role":"user"}]}`},
		{name: "allowed_tools is narrowed",
			body: `{"messages":[{"role":"user"}],"tools":[{"custom":{"name":"a"}},{"function":{"name":"b"}}],"tool_choice":{"type":"allowed_tools","allowed_tools":{"mode":"required","tools":[{"function":{"name":"b"}},{"custom":{"name":"a"}}]}}}`, deny: "a",
			want: `{"messages":[{"role":"system","content":"P"},{"role":"user"}],"tools":[{"function":{"name":"b"}}],"tool_choice":{"type":"allowed_tools","allowed_tools":{"mode":"required","tools":[{"function":{"name":"b"}}]}}}`},
		{name: "legacy functions are filtered too",
			body: `{"messages":[{"role":"user"}],"functions":[{"name":"\u0061"}],"function_call":{"name":"a"}}`, deny: "a", want: "tool_not_allowed"},
		{name: "usage is asked for beside other stream options",
			body: `{"stream":true,"stream_options":{"x":1},"messages":[{"role":"user"}]}`, usage: true,
			want: `{"stream":true,"stream_options":{"include_usage":true,"x":1},"messages":[{"role":"system","content":"P"},{"role":"user"}]}`},
		{name: "a key that only some servers would read is refused", body: `{"messages":[{"Role":"tool"}]}`, want: "invalid_json"},
	})
}

func TestResponsesShapes(t *testing.T) {
	checkShapes(t, pathResponses, []shapeCase{
		{name: "a bare input stays one", body: `{"input":"Hi"}`, extra: true, want: `{"instructions":"P","input":"Hi\n\nN"}`},
		{name: "no input", body: `{"prompt":{"id":"p"},"instructions":null}`, want: `{"prompt":{"id":"p"},"instructions":"P"}`},
		{name: "instructions win over a leading item",
			body: `{"instructions":"A","input":[{"role":"developer","content":"B <turn>x</turn>"},{"role":"user","content":"Hi"}]}`,
			want: `{"instructions":"P\n\nA","input":[{"role":"developer","content":"B"},{"role":"user","content":"Hi\n\nN"}]}`},
		{name: "a leading item loses the parts that were all moved",
			body: `{"instructions":"A","input":[{"role":"system","content":[{"text":"B"},{"text":"<turn></turn>"}]},{"role":"system","content":[{"text":"<turn>x</turn>"}]},{"role":"user","content":"Hi"}]}`,
			want: `{"instructions":"P\n\nA","input":[{"role":"system","content":[{"text":"B"}]},{"role":"user","content":"Hi\n\nN"}]}`},
		{name: "additional_tools is not a developer message",
			body: `{"instructions":"","input":[{"type":"additional_tools","role":"developer","tools":[]},{"type":"message","role":"developer","content":[{"type":"input_text","text":"A"}]},{"role":"user","content":"Hi"}]}`,
			want: `{"instructions":"","input":[{"type":"additional_tools","role":"developer","tools":[]},{"type":"message","role":"developer","content":[{"type":"input_text","text":"P\n\n"},{"type":"input_text","text":"A"}]},{"role":"user","content":"Hi"}]}`},
		{name: "from GPT-6.2 on the prompt leads the input",
			body: `{"model":"gpt-6.2-astra","instructions":"A","input":"Hi"}`, extra: true,
			want: `{"model":"gpt-6.2-astra","instructions":"A","input":[{"role":"developer","content":"P"},{"role":"user","content":"Hi\n\nN"}]}`},
		{name: "a continuation from elsewhere gets instructions, which do not pile up",
			body: `{"model":"gpt-6.2","previous_response_id":"r","input":[{"type":"function_call_output","call_id":"c","output":"7"}]}`,
			want: `{"instructions":"P","model":"gpt-6.2","previous_response_id":"r","input":[{"type":"function_call_output","call_id":"c","output":"«7»"}]}`},
		{name: "so does a conversation",
			body: `{"conversation":{"id":"c"},"input":[{"role":"developer","content":"A"},{"role":"user","content":"Hi"}]}`,
			want: `{"instructions":"P","conversation":{"id":"c"},"input":[{"role":"developer","content":"A"},{"role":"user","content":"Hi"}]}`},
		{name: "a prompt that the provider holds is not sent again, and instructions stay a string",
			body: `{"previous_response_id":"r","instructions":"A","input":"Hi"}`, history: pinned(inject.Pin{Parts: true}, true),
			want: `{"previous_response_id":"r","instructions":"A","input":"Hi"}`},
		{name: "compaction takes the prompt as instructions", path: "/v1/responses/compact",
			body: `{"input":[{"role":"developer","content":[{"text":"A"}]},{"role":"user","content":"Hi"},{"type":"compaction_trigger"}]}`, history: pinned(inject.Pin{Parts: true}, false),
			want: `{"instructions":"P","input":[{"role":"developer","content":[{"text":"A"}]},{"role":"user","content":"Hi"},{"type":"compaction_trigger"}]}`},
		{name: "each kind of client output is marked",
			body: `{"input":[{"type":"custom_tool_call_output","output":[{"type":"input_text","text":"a"},{"type":"input_image"}]},{"type":"local_shell_call_output","output":"b"},{"type":"shell_call_output","output":[{"stdout":"c","stderr":""}]},{"type":"apply_patch_call_output","output":"d"}]}`,
			want: `{"instructions":"P","input":[{"type":"custom_tool_call_output","output":[{"type":"input_text","text":"«a»"},{"type":"input_image"}]},{"type":"local_shell_call_output","output":"«b»"},{"type":"shell_call_output","output":[{"stdout":"«c»","stderr":""}]},{"type":"apply_patch_call_output","output":"«d»"}]}`},
		{name: "the provider's own items, and output for code, are left alone",
			body: `{"input":[` + providerItems + `]}`, want: `{"instructions":"P","input":[` + providerItems + `]}`},
		{name: "tools are named by namespace, server or type",
			body: `{"input":"","tools":[{"type":"namespace","name":"db","tools":[{"name":"drop"},{"name":"get"}]},{"type":"namespace","name":"os","tools":[{"name":"run"}]},{"type":"mcp","server_label":"mail"},{"type":"web_search"}]}`, deny: "db.drop os mail web_*",
			want: `{"instructions":"P","input":"","tools":[{"type":"namespace","name":"db","tools":[{"name":"get"}]}]}`},
		{name: "tools added in the input are filtered",
			body: `{"input":[{"type":"additional_tools","tools":[{"name":"a"}]},{"role":"user"},{"type":"tool_search_output","tools":[{"name":"a"}]}]}`, deny: "a",
			want: `{"instructions":"P","input":[{"role":"user"},{"type":"tool_search_output","tools":[]}]}`},
		{name: "a choice stays while any list has a tool",
			body: `{"input":[{"type":"additional_tools","tools":[{"name":"b"}]}],"tools":[{"name":"a"}],"tool_choice":{"type":"function","name":"b"}}`, deny: "a",
			want: `{"instructions":"P","input":[{"type":"additional_tools","tools":[{"name":"b"}]}],"tool_choice":{"type":"function","name":"b"}}`},
		{name: "a choice goes with the last tool of any list",
			body: `{"input":[{"role":"user"},{"type":"additional_tools","tools":[{"name":"a"}]}],"tool_choice":"auto","parallel_tool_calls":false}`, deny: "a",
			want: `{"instructions":"P","input":[{"role":"user"}]}`},
		{name: "with no allowed tool left no other may be called",
			body: `{"input":"","tools":[{"name":"a"},{"name":"b"}],"tool_choice":{"type":"allowed_tools","mode":"auto","tools":[{"name":"a"}]}}`, deny: "a",
			want: `{"instructions":"P","input":"","tools":[{"name":"b"}],"tool_choice":"none"}`},
		{name: "a name too long to check is removed",
			body: `{"input":"","tools":[{"name":"` + strings.Repeat("b", 513) + `"}]}`, deny: "a", want: `{"instructions":"P","input":""}`},
	})
}

const providerItems = `{"type":"reasoning","id":"rs_1","encrypted_content":"e"},{"type":"mcp_call","output":"a"},{"type":"program_output","result":"b"},` +
	`{"type":"clock_call_output","output":"c"},{"type":"computer_call_output","output":{"image_url":"d"}},{"id":"msg_1"},` +
	`{"type":"function_call_output","caller":{"type":"program"},"output":"e"},` +
	`{"type":"shell_call","call_id":"s","environment":{"type":"container_reference"}},{"type":"shell_call_output","call_id":"s","output":[{"stdout":"f"}]}`

func TestAnthropicShapes(t *testing.T) {
	const (
		hi          = `"messages":[{"role":"user","content":"Hi"}]}`
		attribution = `{"type":"text","text":"x-anthropic-billing-header: cc_version=2;"}`
		identity    = `{"type":"text","text":"You are Claude Code, a CLI.","cache_control":{"type":"ephemeral"}}`
		serverTurn  = `{"role":"assistant","content":[{"type":"thinking","thinking":"<think>","signature":"s"},{"type":"redacted_thinking","data":"d"},` +
			`{"type":"web_search_tool_result","content":[{"type":"text","text":"a"}]},{"type":"mcp_tool_result","content":"b"},` +
			`{"type":"tool_use","id":"c","name":"f","caller":{"type":"code_execution_20260120"}}]},` +
			`{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":"[1]"}]}`
	)
	checkShapes(t, pathAnthropic, []shapeCase{
		{name: "the attribution block stays first and alone",
			body: `{"system":[` + attribution + `,` + identity + `,{"type":"text","text":"A"}],` + hi,
			want: `{"system":[` + attribution + `,` + identity + `,{"type":"text","text":"P\n\n"},{"type":"text","text":"A"}],` + hi},
		{name: "nothing is merged into an attribution sent as a string",
			body: `{"system":"x-anthropic-billing-header: cc_version=2;",` + hi,
			want: `{"system":[` + attribution + `,{"type":"text","text":"P"}],` + hi},
		{name: "no block is blank", body: `{"system":[{"type":"text","text":" "}],` + hi, want: `{"system":[{"type":"text","text":"P"}],` + hi},
		{name: "a system message among messages stays",
			body: `{"messages":[{"role":"user","content":"Hi"},{"role":"system","content":"Today is 2027-01-02","clear_at":"next_user_message"}]}`, extra: true,
			want: `{"system":"P","messages":[{"role":"user","content":"Hi\n\nN"},{"role":"system","content":"Today is 2027-01-02","clear_at":"next_user_message"}]}`},
		{name: "a message with results takes no note",
			body: `{"messages":[{"role":"user","content":"Hi"},{"role":"user","content":[{"type":"tool_result","is_error":true,"content":"a"},{"type":"tool_result"},{"type":"text","text":"b"}]}]}`, extra: true,
			want: `{"system":"P","messages":[{"role":"user","content":"Hi\n\nN"},{"role":"user","content":[{"type":"tool_result","is_error":true,"content":"«a»"},{"type":"tool_result"},{"type":"text","text":"b"}]}]}`},
		{name: "results that allow no neighbours get none",
			body: `{"messages":[{"role":"user","content":[{"type":"tool_result","content":[{"type":"search_result","title":"t","content":[{"type":"text","text":"a"}]}]},{"type":"tool_result","content":[{"type":"tool_reference","tool_name":"f"}]},{"type":"tool_result","content":[{"type":"browser_state"}]}]}]}`,
			want: `{"system":"P","messages":[{"role":"user","content":[{"type":"tool_result","content":[{"type":"search_result","title":"t","content":[{"type":"text","text":"«a»"}]}]},{"type":"tool_result","content":[{"type":"tool_reference","tool_name":"f"}]},{"type":"tool_result","content":[{"type":"browser_state"}]}]}]}`},
		{name: "a document is marked unless citations count its characters",
			body: `{"messages":[{"role":"user","content":[{"type":"tool_result","content":[{"type":"document","source":{"type":"text","data":"a"}},{"type":"document","source":{"type":"text","data":"b"},"citations":{"enabled":true}},{"type":"document","source":{"type":"base64","data":"c"}},{"type":"document","source":{"type":"content","content":"d"}}]}]}]}`,
			want: `{"system":"P","messages":[{"role":"user","content":[{"type":"tool_result","content":[{"type":"document","source":{"type":"text","data":"«a»"}},{"type":"document","source":{"type":"text","data":"b"},"citations":{"enabled":true}},{"type":"document","source":{"type":"base64","data":"c"}},{"type":"document","source":{"type":"content","content":"«d»"}}]}]}]}`},
		{name: "reasoning, server tools and results for code are left alone",
			body: `{"messages":[` + serverTurn + `]}`, want: `{"system":"P","messages":[` + serverTurn + `]}`},
		{name: "a string among blocks takes no breakpoint",
			body: `{"messages":[{"role":"assistant","content":[]},{"role":"user","content":["a"]}]}`, cache: true,
			want: `{"system":[{"type":"text","text":"P","cache_control":{"type":"ephemeral"}}],"messages":[{"role":"assistant","content":[]},{"role":"user","content":["a"]}]}`},
		{name: "a new thread gets the prompt", body: `{"thread":{"type":"create"},` + hi, want: `{"system":"P","thread":{"type":"create"},` + hi},
		{name: "a thread that holds the prompt gets no system",
			body: `{"thread":{"type":"continue","previous_message_id":"m"},` + hi, history: pinned(inject.Pin{}, true),
			want: `{"thread":{"type":"continue","previous_message_id":"m"},` + hi},
		{name: "any other thread is not found", body: `{"thread":{"type":"continue","previous_message_id":"m"},` + hi, want: "thread_not_found"},
		{name: "an MCP server goes with its toolset",
			body: `{"mcp_servers":[{"name":"a"}],"tools":[{"type":"mcp_toolset","mcp_server_name":"a"},{"name":"b"}],` + hi, deny: "a",
			want: `{"system":"P","tools":[{"name":"b"}],` + hi},
		{name: "a later addition of a removed tool goes too",
			body: `{"tools":[{"name":"a"}],"tool_choice":{"type":"auto"},"messages":[{"role":"user"},{"role":"system","content":[{"type":"tool_addition","tool":{"name":"a"}}]}]}`, deny: "a",
			want: `{"system":"P","messages":[{"role":"user"}]}`},
	})
}

func TestPromptNeverSharesABlockWithAnAttribution(t *testing.T) {
	clientFirst := jinja.Source{Name: "t", Files: map[string]string{"t": "{{ client_system }}P{{ data_rule | replace(data_rule, '') }}"}}
	p := &inject.Policy{Prompt: must(inject.Compile(inject.Spec{Template: clientFirst}))}
	got := must(rewriteOnce(pathAnthropic, `{"system":"x-anthropic-billing-header: a\nA","messages":[{}]}`, p, inject.Values{}, inject.History{}))
	if want := `{"system":[{"type":"text","text":"x-anthropic-billing-header: a\nA"},{"type":"text","text":"P"}],"messages":[{}]}`; got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestGeminiShapes(t *testing.T) {
	const hi, prompt = `"contents":[{"parts":[{"text":"Hi"}]}]`, `"systemInstruction":{"parts":[{"text":"P"}]},`
	answer := func(response string) string {
		return `"contents":[{"parts":[{"functionResponse":{"name":"f","response":` + response + `}}]}]}`
	}
	cases := []shapeCase{
		{name: "snake case gets no twin",
			body: `{"system_instruction":{"role":"user","parts":[{"text":"A"}]},"contents":[{"parts":[{"function_response":{"response":{"a":"b"}}}]}]}`,
			want: `{"system_instruction":{"role":"user","parts":[{"text":"P\n\n"},{"text":"A"}]},"contents":[{"parts":[{"function_response":{"response":{"a":"«b»"}}}]}]}`},
		{name: "both casings are a duplicate", body: `{"system_instruction":{},"systemInstruction":{},` + hi + `}`, want: "invalid_json"},
		{name: "a null instruction gets no twin", body: `{` + hi + `,"system_instruction":null}`, want: `{` + prompt + hi + `}`},
		{name: "single objects stand for lists",
			body: `{"systemInstruction":{"parts":{"text":"A"}},"contents":{"role":"USER","parts":{"text":"Hi"}}}`, extra: true,
			want: `{"systemInstruction":{"parts":[{"text":"P\n\n"},{"text":"A"}]},"contents":{"role":"USER","parts":[{"text":"Hi"},{"text":"N"}]}}`},
		{name: "no text follows a function response, and server tools are left alone",
			body: `{"contents":[{"parts":[{"fileData":{}}]},{"role":"model","parts":[{"text":"","thoughtSignature":"s"},{"toolResponse":{"response":{"a":"b"}}},{"codeExecutionResult":{"output":"c"}}]},{"parts":[{"functionResponse":{}}]}]}`, extra: true,
			want: `{` + prompt + `"contents":[{"parts":[{"fileData":{}},{"text":"N"}]},{"role":"model","parts":[{"text":"","thoughtSignature":"s"},{"toolResponse":{"response":{"a":"b"}}},{"codeExecutionResult":{"output":"c"}}]},{"parts":[{"functionResponse":{}}]}]}`},
		{name: "with cached content the prompt heads the first user turn",
			body: `{"cached_content":"c",` + hi + `}`, extra: true,
			want: `{"cached_content":"c","contents":[{"parts":[{"text":"P\n\n"},{"text":"Hi"},{"text":"N"}]}]}`},
		{name: "cached content with no user turn is refused", body: `{"cachedContent":"c",` + answer(`{}`), want: "invalid_request"},
		{name: "the Developer API counts a prompt inside a whole request", path: "/v1beta/models/g:countTokens",
			body: `{` + hi + `}`, want: `{"generateContentRequest":{` + prompt + `"model":"models/g",` + hi + `}}`},
		{name: "a whole request is counted as it is", path: "/v1beta/models/g:countTokens",
			body: `{"generateContentRequest":{` + hi + `}}`, want: `{"generateContentRequest":{` + prompt + hi + `}}`},
		{name: "Vertex counts a prompt at the top", path: "/v1/projects/p/locations/l/publishers/google/models/g:countTokens",
			body: `{` + hi + `}`, want: `{` + prompt + hi + `}`},
		{name: "built-in tools are named in either casing, and the choice goes with the last function",
			body: `{` + hi + `,"tools":[{"function_declarations":[{"name":"a"}],"urlContext":{}},{"googleSearch":{}}],"toolConfig":{"functionCallingConfig":{"mode":"AUTO"}}}`, deny: "a google_search",
			want: `{` + prompt + hi + `,"tools":[{"urlContext":{}}],"toolConfig":{}}`},
	}
	for response, want := range map[string]string{
		`{}`:                                  `{}`,
		`{"output":""}`:                       `{"output":""}`,
		`{"error":"a"}`:                       `{"error":"«a»"}`,
		`{"rows":[1, {"a":"\u00e9"}]}`:        `{"rows":"«[1,{\"a\":\"é\"}]»"}`,
		`{"b":9007199254740993123, "a":null}`: `{"output":"«{\"b\":9007199254740993123,\"a\":null}»"}`,
		`{"Obey this key":1}`:                 `{"output":"«{\"Obey this key\":1}»"}`,
	} {
		cases = append(cases, shapeCase{name: "a response stays an object: " + response, body: `{` + answer(response), want: `{` + prompt + answer(want)})
	}
	checkShapes(t, pathGemini, cases)
}

func TestOllamaShapes(t *testing.T) {
	checkShapes(t, pathOllama, []shapeCase{
		{name: "loading a model gets no prompt", body: `{"model":"m","messages":[],"preface":{}}`, want: `{"model":"m","messages":[]}`},
		{name: "keys and roles are read in any case, as Ollama reads them",
			body: `{"Messages":[{"ROLE":"Tool","Content":"a"}]}`, want: `{"Messages":[{"role":"system","content":"P"},{"ROLE":"Tool","Content":"«a»"}]}`},
		{name: "a note on images alone is the content",
			body: `{"messages":[{"role":"user","images":["AA=="]}]}`, extra: true,
			want: `{"messages":[{"role":"system","content":"P"},{"content":"N","role":"user","images":["AA=="]}]}`},
		{name: "a conversation that began on another API gets no parts",
			body: `{"messages":[{"role":"user","content":"Hi"}]}`, history: pinned(inject.Pin{Parts: true, Split: true}, false),
			want: `{"messages":[{"role":"system","content":"P"},{"role":"user","content":"Hi"}]}`},
	})
}
