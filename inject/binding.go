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

// A dropControl is the edit that lets the provider drop reasoning. It is zero if there is none to make.
type dropControl struct{ path, value string }

// dropControl returns none if the client made its own choice or the provider would refuse it.
func (r *Request) dropControl() dropControl {
	if r.API != Anthropic {
		return dropControl{}
	}
	switch thinking := r.root.Get("thinking"); {
	case thinking.Get("type").Is("disabled"), thinking.Get("type").Is("between_tools"),
		thinking.Get("block_binding").Get("prefix_mismatch_behavior").IsSet():
	case thinking.IsSet():
		return dropControl{"thinking.block_binding.prefix_mismatch_behavior", `"drop_block"`}
	case r.holdsReasoning():
		// Models that bind reasoning think adaptively by default, so this changes nothing else.
		return dropControl{"thinking", `{"type":"adaptive","block_binding":{"prefix_mismatch_behavior":"drop_block"}}`}
	}
	return dropControl{}
}

// Recoverable reports whether Recover might succeed, and so whether Body is still needed once it is sent.
func (res *Result) Recoverable() bool { return res.drop != dropControl{} }

// Recover changes res to let the provider drop the reasoning that errorBody
// complains of, now and for the rest of the conversation. It reports whether
// the request is worth sending again.
func (res *Result) Recover(errorBody []byte) bool {
	if !bytes.Contains(errorBody, []byte(bindingFault)) || !res.allowDrop() {
		return false
	}
	res.Turn.Current.Drop = true
	res.Turn.Pin = res.Turn.Current
	return true
}

func (res *Result) allowDrop() bool {
	if !res.Recoverable() {
		return false
	}
	body, err := sjson.SetRawBytes(res.Body, res.drop.path, []byte(res.drop.value))
	if err != nil {
		return false
	}
	res.Body, res.Beta, res.drop = body, bindingBeta, dropControl{}
	return true
}
