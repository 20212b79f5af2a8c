package inject

import (
	"bytes"

	"github.com/preface/preface/inject/reply"
	"github.com/preface/preface/inject/scan"
)

// Responses is OpenAI's Responses API.
var Responses = &API{
	Name: "responses", Reply: reply.Responses,
	shape:     scan.Compile(responsesKeys(), scan.Exact),
	read:      readResponses,
	textPart:  `{"type":"input_text","text":`,
	errorBody: openAIError,
}

func responsesKeys() scan.Keys {
	tools := withMarkers(scan.Keys{
		"type": nil, "name": nil, "server_label": nil, "mode": nil, "=parameters": nil,
		"tools": {"type": nil, "name": nil, "server_label": nil, "=parameters": nil},
	})
	return topKeys(withMarkers(scan.Keys{
		"instructions": nil,
		"input": {
			"type": nil, "role": nil, "call_id": nil, "id": nil, "name": nil, "namespace": nil, "encrypted_content": nil,
			"content": withMarkers(scan.Keys{"type": nil, "text": nil}),
			"output":  withMarkers(scan.Keys{"type": nil, "text": nil, "stdout": nil, "stderr": nil}),
			"caller":  {"type": nil}, "environment": {"type": nil},
			"tools": tools, "input": nil,
			codexMetadata: {"content_item_kinds": nil, "content_item_metadata": nil},
		},
		"tools": tools, "tool_choice": tools, "parallel_tool_calls": nil,
		"previous_response_id": nil, "conversation": {"id": nil}, "store": nil,
		"prompt_cache_options": {"mode": nil},
	}))
}

const codexMetadata = "internal_chat_message_metadata_passthrough"

// dropPartLabels removes Codex's lists that describe an item's parts one by one, for an item whose parts change.
func (r *Request) dropPartLabels(item scan.Value) {
	for labels := range item.Get(codexMetadata).Children() {
		r.remove(labels)
	}
}

func readResponses(r *Request) error {
	r.readOpenAICaching()
	r.readOpenAITools(r.root.Get("tools"), r.root.Get("tool_choice"))
	r.state.kept = string(r.root.Get("store").Raw()) != "false"
	r.Continues = string(r.root.Get("previous_response_id").Text())
	conversation := r.root.Get("conversation")
	if id := first(conversation.Get("id"), conversation).Text(); len(id) > 0 {
		r.Continues, r.state.named = string(id), true
	}

	input := r.root.Get("input")
	var leading []scan.Value // system and developer messages ahead of the conversation
	var opening scan.Value   // the first item after those
	switch input.Kind() {
	case scan.Absent, scan.Null:
	case scan.String:
		// The sum of the message that the client will send in its place next turn.
		m := r.addMessage(input, scan.Value{}, 0, user)
		m.content, m.sum, opening = input, scan.Mix(uint64(user), r.sumContent(m, input)), input
	case scan.Array:
		if err := allObjects(input, "input"); err != nil {
			return err
		}
		index := 0
		for item := range input.Children() {
			isMessage := item.Get("type").Is("message") || !item.Get("type").IsSet()
			switch {
			case !opening.Exists() && item.Get("type").Is("additional_tools"):
				r.addOpenAITools(item.Get("tools"), r.addToolList(r.choice.list, item), false)
			case !opening.Exists() && isMessage && speaker(item) == aside:
				leading = append(leading, item)
			default:
				opening = first(opening, item)
				r.readResponsesItem(item, index)
			}
			index++
		}
	default:
		return badRequest("invalid_request", `"input" must be a string or an array`)
	}
	return r.readResponsesSystem(leading, opening)
}

// readResponsesSystem chooses between "instructions" and a leading item.
//
// Instructions last for one request, so they suit continuations, where an item
// would pile up, and compaction, which hands items back to the client. From
// GPT-6.2 on they follow the input, so only an item is cached. Otherwise the
// prompt goes where the client put its own.
func (r *Request) readResponsesSystem(leading []scan.Value, opening scan.Value) error {
	instructions := r.root.Get("instructions")
	if kind := instructions.Kind(); kind > scan.Null && kind != scan.String {
		return badRequest("invalid_request", `"instructions" must be a string`)
	}
	late := gptAtLeast(r.Model, 6, 2)
	s := &r.system
	s.stored = r.Continues == "" && !r.compact &&
		(late && opening.Exists() || len(leading) > 0 && (late || len(instructions.Text()) == 0))

	if !s.stored {
		s.insertMember(r.root, "instructions")
		s.late, s.noParts = late, true
		err := r.addSystem(instructions, instructions)
		for _, item := range leading {
			r.addSideSystem(item, item.Get("content"), false)
		}
		return err
	}
	const open = `{"role":"developer","content":`
	if opening.Kind() == scan.String {
		s.insertAt(opening.Start(), `[`+open, `},{"role":"user","content":`)
		s.then = insertion{opening.End(), `}]`}
	} else if opening.Exists() {
		s.insertAt(opening.Start(), open, `},`)
	}
	for _, item := range leading {
		r.dropPartLabels(item)
		if err := r.addSystem(item, item.Get("content")); err != nil {
			return err
		}
	}
	r.addSideSystem(instructions, instructions, true)
	return nil
}

func (r *Request) readResponsesItem(item scan.Value, index int) {
	id := item.Get("call_id")
	forCode := item.Get("caller").Get("type").Is("program")
	kind := item.Get("type").Text()
	if len(kind) == 0 && !item.Get("role").IsSet() {
		kind = []byte("item_reference")
	}
	switch string(kind) {
	case "message", "":
		role, content := speaker(item), item.Get("content")
		m := r.addMessage(item, content, index, role)
		if role != otherItem {
			// A message's type, id and status are optional, and the model reads none of them.
			m.sum = scan.Mix(uint64(role), r.sumContent(&message{}, content))
		}
	case "function_call", "custom_tool_call", "local_shell_call", "shell_call", "apply_patch_call", "computer_call":
		r.addMessage(item, scan.Value{}, index, assistant)
		environment := item.Get("environment").Get("type")
		hosted := environment.IsSet() && !environment.Is("local")
		r.addCall(id, call{
			id: id.Text(), name: item.Get("name").Text(), namespace: item.Get("namespace").Text(),
			reachesOut: reachesOut(item.Get("input").Text()), hidden: forCode || hosted,
		})
	case "function_call_output", "custom_tool_call_output", "local_shell_call_output", "apply_patch_call_output", "shell_call_output":
		output := item.Get("output")
		r.addMessage(item, output, index, toolReply)
		tool := r.startResult(first(id, item.Get("id")), item.Get("name"))
		tool.hidden = tool.hidden || forCode
		if string(kind) != "function_call_output" && string(kind) != "custom_tool_call_output" {
			tool.name = bytes.TrimSuffix(kind, []byte("_call_output"))
		}
		r.addResults(output, tool)
		for run := range output.Children() {
			r.addResult(run.Get("stdout"), tool)
			r.addResult(run.Get("stderr"), tool)
		}
	case "additional_tools", "tool_search_output":
		// The model's own search comes in the middle of its reply, so neither item may end one.
		r.addMessage(item, scan.Value{}, index, aside)
		var emptied scan.Value // a search's result must stay, if only to say that it found nothing
		if string(kind) == "additional_tools" {
			emptied = item
		}
		r.addOpenAITools(item.Get("tools"), r.addToolList(r.choice.list, emptied), true)
	case "computer_call_output", "mcp_approval_response", "compaction_trigger":
		r.addMessage(item, scan.Value{}, index, otherItem)
	case "item_reference":
		m := r.addMessage(item, scan.Value{}, index, assistant)
		m.reference, m.bound = item.Get("id"), bytes.HasPrefix(item.Get("id").Text(), []byte("rs_"))
	case "compaction":
		r.addMessage(item, scan.Value{}, index, otherItem).bound = true
	case "reasoning":
		r.addMessage(item, scan.Value{}, index, assistant).bound = item.Get("encrypted_content").IsSet() || item.Get("id").IsSet()
	default:
		// The provider's own tools. Clients replay or drop them, so they add nothing to the
		// conversation's identity. But a call may be the whole of a reply.
		role := aside
		if bytes.HasSuffix(kind, []byte("_call")) || string(kind) == "mcp_approval_request" {
			role = assistant
		}
		r.addMessage(item, scan.Value{}, index, role)
	}
}
