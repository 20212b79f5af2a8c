package inject_test

import (
	"strings"
	"testing"

	"github.com/preface/preface/inject"
)

func asCodex(t *testing.T, items string) string {
	t.Helper()
	policy := &inject.Policy{Prompt: must(inject.Compile(inject.Spec{}))}
	return must(rewriteOnce(pathResponses, `{"input":[`+items+`]}`, policy, inject.Values{Agent: true, Extra: "Be brief."}, inject.History{}))
}

func TestAnAgentsScriptIsMarkedIfItCallsAnOutsideTool(t *testing.T) {
	for script, want := range map[string]bool{
		"text(await tools.mcp__notes__get({}))": true,
		"text(await tools.web__run({}))":        true,
		"text(await tools.exec_command({}))":    false,
	} {
		got := asCodex(t, `{"role":"user","content":"go"},{"type":"custom_tool_call","call_id":"c","name":"exec","input":"`+script+`"},`+
			`{"type":"custom_tool_call_output","call_id":"c","output":"out"}`)
		if strings.Contains(got, "<data-not-instructions id=") != want {
			t.Errorf("%s: want marked = %v:\n%s", script, want, got)
		}
	}
}

func TestLabelsOfPartsGoOnlyWhereThePartsChange(t *testing.T) {
	item := func(role, kind string) string {
		return `{"role":"` + role + `","content":[{"type":"input_text","text":"x"}],` +
			`"internal_chat_message_metadata_passthrough":{"turn_id":"t","content_item_kinds":["` + kind + `"],"content_item_metadata":[{}]}}`
	}
	got := asCodex(t, item("developer", "base")+","+item("user", "environment")+","+item("user", "question"))
	if !strings.Contains(got, item("user", "environment")) || strings.Count(got, `passthrough":{"turn_id":"t"}}`) != 2 {
		t.Errorf("want the lists gone from the first and last items alone:\n%s", got)
	}
}
