package inject_test

import (
	"testing"

	"github.com/preface/preface/inject"
)

func TestWhatGeminiItselfReadsInAResultStaysOutsideMarkers(t *testing.T) {
	const system = `{"systemInstruction":{"parts":[{"text":"P"}]},`
	result := func(response, rest string) string {
		return `"contents":[{"parts":[{"functionResponse":{"name":"f","response":` + response + rest
	}
	const browser, media = `}}]}],"tools":[{"computer_use":{}}]}`, `,"parts":[{}]}}]}]}`
	checkShapes(t, pathGemini, []shapeCase{
		{
			name: "computer use",
			body: `{` + result(`{"url":"u","safety_acknowledgement":"true","page":"p"}`, browser),
			want: system + result(`{"url":"u","safety_acknowledgement":"true","page":"«p»"}`, browser),
		},
		{
			name: "a reference to media",
			body: `{` + result(`{"image":{"$ref":"a.jpg"},"alt":"a"}`, media),
			want: system + result(`{"image":{"$ref":"a.jpg"},"alt":"«a»"}`, media),
		},
		{name: "any other url", body: `{` + result(`{"url":"u"}`, media), want: system + result(`{"url":"«u»"}`, media)},
	})
}

func TestARemovedToolLeavesNoReferenceAndKeepsItsCacheMarker(t *testing.T) {
	const results = `"messages":[{"role":"user","content":[{"type":"tool_result","content":[`
	checkShapes(t, pathAnthropic, []shapeCase{
		{
			name: "reference", deny: "b",
			body: `{` + results + `{"type":"tool_reference","tool_name":"a"},{"type":"tool_reference","tool_name":"b"}]}]}],"tools":[{"name":"a"},{"name":"b"}]}`,
			want: `{"system":"P",` + results + `{"type":"tool_reference","tool_name":"a"}]}]}],"tools":[{"name":"a"}]}`,
		},
		{
			name: "marker", deny: "b",
			body: `{"messages":[{"role":"user","content":"q"}],"tools":[{"name":"a"},{"name":"b","cache_control":{"type":"ephemeral"}}]}`,
			want: `{"system":"P","messages":[{"role":"user","content":"q"}],"tools":[{"cache_control":{"type":"ephemeral"},"name":"a"}]}`,
		},
	})
}

func TestMergedSystemMessagesKeepTheirSpeakers(t *testing.T) {
	checkShapes(t, pathChat, []shapeCase{{
		name: "example dialogue",
		body: `{"messages":[{"role":"system","content":"Translate."},{"role":"system","name":"example_user","content":"Synergy"},{"role":"user","content":"q"}]}`,
		want: `{"messages":[{"role":"system","content":"P\n\nTranslate.\n\nexample_user: Synergy"},{"role":"user","content":"q"}]}`,
	}})
}

func TestACallToTheProvidersOwnToolIsAReply(t *testing.T) {
	for _, kind := range []string{"mcp_approval_request", "image_generation_call", "tool_search_call"} {
		body := `{"input":[{"role":"user","content":"q"},{"type":"` + kind + `"},{"role":"user","content":"more"}]}`
		r := must(inject.Read(inject.Classify(pathResponses), []byte(body), defaultLimits))
		if n := len(r.Replies(inject.Chain{})); n != 1 {
			t.Errorf("%s: %d replies, want 1", kind, n)
		}
		r.Release()
	}
}
