package reply

import "strings"

// A sample is one reply, whole and as the events of a stream.
type sample struct {
	name   string
	format Format
	whole  string
	events []string
	want   Reply
}

func n(tokens int64) Count { return Count{N: tokens, Reported: true} }

func said(text string, calls ...Call) Choice {
	return Choice{Text: append([]byte(nil), text...), Calls: calls}
}

func (c Choice) withItems(ids ...string) Choice {
	c.Items = ids
	return c
}

func lines(s string) []string { return strings.Split(strings.TrimSpace(s), "\n") }

const responseBody = `{"id":"resp_1","object":"response","status":"completed","output":[` +
	`{"type":"reasoning","content":[{"type":"reasoning_text","text":"hmm"}]},` +
	`{"type":"message","content":[{"type":"output_text","text":"One."},{"type":"refusal","refusal":"no"},{"type":"output_text","text":"Two."}]},` +
	`{"type":"web_search_call","id":"ws_1"},{"type":"function_call","id":"fc_1","call_id":"c1","name":"find"},` +
	`{"type":"custom_tool_call","call_id":"c2","name":"patch"},{"type":"local_shell_call","call_id":"c3"},` +
	`{"type":"shell_call","call_id":"c4"},{"type":"apply_patch_call","call_id":"c5"},{"type":"computer_call","call_id":"c6"}],` +
	`"input_transformations":[{"action":"removed","reason":"prefix_mismatch"},{"action":"removed","reason":"new"}],` +
	`"usage":{"input_tokens":90,"input_tokens_details":{"cached_tokens":64,"cache_write_tokens":0},"output_tokens":7}}`

var samples = []sample{{
	name: "chat", format: Chat,
	whole: `{"id":"c","choices":[{"index":0,"message":{"reasoning_content":"hmm","content":"a \"}\" \\\n你好","tool_calls":[{"id":"t1","function":{"name":"find"}},{"id":"t2","custom":{"name":"patch"}}]},"finish_reason":"tool_calls"},` +
		`{"index":1,"message":{"content":[{"type":"thinking","text":"hmm"},{"type":"text","text":"b"}],"function_call":{"name":"old"}}}],` +
		`"usage":{"prompt_tokens":90,"completion_tokens":7,"prompt_tokens_details":{"cached_tokens":64,"cache_write_tokens":20}}}`,
	events: lines(`
{"id":"","choices":[],"prompt_filter_results":[]}
{"id":"c","choices":[{"delta":{"content":[{"type":"text","text":"b"}]},"index":1}],"usage":null}
{"id":"c","choices":[{"index":0,"delta":{"reasoning_content":"hmm","content":null}}]}
{"id":"c","choices":[{"index":0,"delta":{"content":"a \"}\" \\\n"}}]}
{"id":"c","choices":[{"index":0,"delta":{"content":"\u4f60好","tool_calls":[{"index":0,"id":"t1","function":{"name":"fi"}}]}}]}
{"id":"c","choices":[{"index":0,"delta":{"tool_calls":[{"index":1,"id":"t2","custom":{"name":"patch"}},{"index":0,"function":{"name":"nd"}}]},"finish_reason":"tool_calls"}]}
{"id":"c","choices":[{"index":1,"delta":{"function_call":{"name":"old"}},"finish_reason":"function_call"}]}
{"id":"c","choices":[],"usage":{"prompt_tokens":90,"completion_tokens":7,"prompt_tokens_details":{"cached_tokens":64,"cache_write_tokens":20}}}
[DONE]`),
	want: Reply{ID: "c", Finished: true, Usage: Usage{n(90), n(64), n(20), n(7)}, Choices: []Choice{
		said("a \"}\" \\\n你好", Call{"t1", "find"}, Call{"t2", "patch"}), said("b", Call{Name: "old"}),
	}},
}, {
	name: "chat without indexes or a finish reason", format: Chat,
	whole: `{"choices":[{"message":{"tool_calls":[{"id":"t1","function":{"name":"find"}},{"id":"t2","function":{"name":"find"}}]}}]}`,
	events: lines(`
{"choices":[{"delta":{"tool_calls":[{"id":"t1","function":{"name":"find"}}]}}]}
{"choices":[{"delta":{"tool_calls":[{"id":"t1","function":{"name":"find","arguments":"{}"}}]}}]}
{"choices":[{"delta":{"tool_calls":[{"id":"t2","function":{"name":"find"}}]}}]}
[DONE]`),
	want: Reply{Finished: true, Choices: []Choice{said("", Call{"t1", "find"}, Call{"t2", "find"})}},
}, {
	name: "responses", format: Responses, whole: responseBody,
	events: lines(`
{"type":"response.created","response":{"id":"resp_1","output":[],"usage":null,"input_transformations":[{"action":"removed","reason":"prefix_mismatch"}]}}
{"type":"response.output_text.delta","delta":"One."}
{"type":"response.output_item.done","item":{"type":"function_call","call_id":"c1","name":"find"}}
{"type":"response.completed","response":` + responseBody + `}`),
	want: Reply{
		ID: "resp_1", Finished: true, Usage: Usage{n(90), n(64), n(0), n(7)}, Dropped: []string{"prefix_mismatch", "other"},
		Choices: []Choice{said("One.Two.", Call{"c1", "find"}, Call{"c2", "patch"}, Call{ID: "c3"}, Call{ID: "c4"}, Call{ID: "c5"}, Call{ID: "c6"}).withItems("ws_1", "fc_1")},
	},
}, {
	name: "responses with no output in the last event", format: Responses,
	whole: `{"id":"r","status":"incomplete","output":[{"type":"message","id":"m","content":[{"type":"output_text","text":"ab"}]},{"type":"function_call","call_id":"c1","name":"find"}]}`,
	events: lines(`
{"type":"response.reasoning_text.delta","delta":"hmm"}
{"type":"response.output_text.delta","delta":"a"}
{"type":"response.output_text.delta","delta":"b"}
{"type":"response.output_item.done","item":{"type":"message","id":"m","content":[{"type":"output_text","text":"ab"}]}}
{"type":"response.output_item.added","item":{"type":"function_call","call_id":"c1","name":"find"}}
{"type":"response.output_item.done","item":{"type":"function_call","call_id":"c1","name":"find"}}
{"type":"response.incomplete","response":{"id":"r","output":[]}}`),
	want: Reply{ID: "r", Finished: true, Choices: []Choice{said("ab", Call{"c1", "find"}).withItems("m")}},
}, {
	name: "anthropic", format: Anthropic,
	whole: `{"id":"msg_1","type":"message","content":[{"type":"thinking","thinking":"hmm"},{"type":"text","text":"ab"},{"type":"server_tool_use","id":"s1","name":"web_search"},{"type":"tool_use","id":"t1","name":"find"}],` +
		`"input_transformations":[{"type":"thinking_dropped","reason":"model_binding_mismatch"}],` +
		`"usage":{"input_tokens":6,"cache_read_input_tokens":64,"cache_creation_input_tokens":20,"output_tokens":7}}`,
	events: lines(`
{"type":"message_start","message":{"id":"msg_1","content":[],"usage":{"input_tokens":2,"cache_read_input_tokens":64,"cache_creation_input_tokens":20,"output_tokens":1},"input_transformations":[{"type":"thinking_dropped","reason":"model_binding_mismatch"},{"type":"thinking_mismatch_allowed","reason":"prefix_binding_mismatch"}]}}
{"type":"ping"}
{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"hmm"}}
{"type":"content_block_start","index":1,"content_block":{"type":"text","text":"a"}}
{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"b"}}
{"type":"content_block_start","index":2,"content_block":{"type":"server_tool_use","id":"s1","name":"web_search"}}
{"type":"content_block_start","index":3,"content_block":{"type":"tool_use","id":"t1","name":"find"}}
{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"input_tokens":6,"cache_read_input_tokens":null,"output_tokens":7}}
{"type":"message_stop"}`),
	want: Reply{
		ID: "msg_1", Finished: true, Usage: Usage{n(90), n(64), n(20), n(7)}, Dropped: []string{"model_binding_mismatch"},
		Choices: []Choice{said("ab", Call{"t1", "find"})},
	},
}, {
	name: "gemini", format: Gemini,
	whole: `{"candidates":[{"content":{"parts":[{"text":"hmm","thought":true},{"text":"ab"},{"functionCall":{"id":"x","name":"find"}}]},"finishReason":"STOP"},{"index":1,"finishReason":"SAFETY"}],` +
		`"usageMetadata":{"promptTokenCount":90,"cachedContentTokenCount":64,"candidatesTokenCount":3,"thoughtsTokenCount":4},"responseId":"g"}`,
	events: lines(`
{"candidates":[{"content":{"parts":[{"text":"hmm","thought":true},{"text":"a"}]}}],"usageMetadata":{"promptTokenCount":90,"thoughtsTokenCount":4},"responseId":"g"}
{"candidates":[{"index":1,"finishReason":"SAFETY"}]}
{"candidates":[{"content":{"parts":[{"text":"b"},{"functionCall":{"name":"find","willContinue":true}},{"functionCall":{}}]},"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":90,"cachedContentTokenCount":64,"candidatesTokenCount":3,"thoughtsTokenCount":4}}`),
	want: Reply{
		ID: "g", Finished: true, Usage: Usage{Input: n(90), Cached: n(64), Output: n(7)},
		Choices: []Choice{said("ab", Call{Name: "find"}), {}},
	},
}, {
	name: "ollama", format: Ollama,
	whole: `{"message":{"thinking":"hmm","content":"ab","tool_calls":[{"id":"x","function":{"name":"find"}}]},"done":true,"prompt_eval_count":90,"prompt_eval_cached_count":64,"eval_count":7}`,
	events: lines(`
{"message":{"thinking":"hmm","content":"a"},"done":false}
{"message":{"content":"b","tool_calls":[{"function":{"name":"find"}}]},"done":false}
{"message":{"content":""},"done":true,"prompt_eval_count":90,"prompt_eval_cached_count":64,"eval_count":7}`),
	want: Reply{Finished: true, Usage: Usage{Input: n(90), Cached: n(64), Output: n(7)}, Choices: []Choice{said("ab", Call{Name: "find"})}},
}}
