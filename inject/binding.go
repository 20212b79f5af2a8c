package inject

import (
	"bytes"

	"github.com/tidwall/sjson"
)

// Anthropic binds signed reasoning to everything before it and answers 400 if
// that has changed, unless the request lets it drop the reasoning.
const (
	bindingBeta  = "thinking-binding-controls-2026-08-01"
	bindingFault = "bound to a different conversation"
)

// Recover changes res to let the provider drop the reasoning that errorBody
// complains of, now and for the rest of the conversation. It reports whether
// the request is worth sending again.
func (r *Request) Recover(res *Result, errorBody []byte) bool {
	if res.Turn == nil || res.Beta != "" || !bytes.Contains(errorBody, []byte(bindingFault)) || !r.allowDrop(res) {
		return false
	}
	res.Turn.Current.Drop = true
	res.Turn.Pin = res.Turn.Current
	return true
}

// allowDrop adds the drop control, unless the client made its own choice or the provider would refuse it.
func (r *Request) allowDrop(res *Result) bool {
	thinking := r.root.Get("thinking")
	kind := thinking.Get("type")
	if r.API != Anthropic || kind.Is("disabled") || kind.Is("between_tools") || thinking.Get("block_binding").Get("prefix_mismatch_behavior").IsSet() {
		return false
	}
	path, value := "thinking.block_binding.prefix_mismatch_behavior", `"drop_block"`
	if !thinking.IsSet() {
		// Models that bind reasoning think adaptively by default, so this changes nothing else.
		path, value = "thinking", `{"type":"adaptive","block_binding":{"prefix_mismatch_behavior":"drop_block"}}`
		if !r.holdsReasoning() {
			return false
		}
	}
	body, err := sjson.SetRawBytes(res.Body, path, []byte(value))
	if err != nil {
		return false
	}
	res.Body, res.Beta = body, bindingBeta
	return true
}
