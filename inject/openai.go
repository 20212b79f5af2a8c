package inject

import (
	"strconv"
	"strings"

	"github.com/preface/preface/inject/scan"
)

// This file holds what Chat Completions and Responses have in common.

// openAIToolName names a tool, a call or a choice. A built-in tool goes by its type.
func openAIToolName(v scan.Value) []byte {
	return first(v.Get("function").Get("name"), v.Get("custom").Get("name"), v.Get("server_label"), v.Get("name"), v.Get("type")).Text()
}

// readOpenAITools reads a top-level list of tools and the choice among them.
func (r *Request) readOpenAITools(tools, choice scan.Value) {
	r.choice.list = r.addToolList(noList, choice, r.root.Get("parallel_tool_calls"))
	if tools.IsSet() {
		r.addOpenAITools(tools, r.addToolList(r.choice.list, tools), false)
	}
	r.choice.required = r.choice.required || choice.Is("required") || choice.Is("any")
	if !choice.Get("type").Is("allowed_tools") {
		if choice.Kind() == scan.Object {
			r.choice.forced = append(r.choice.forced, openAIToolName(choice))
		}
		return
	}
	allowed := first(choice.Get("allowed_tools"), choice)
	r.choice.required, r.choice.value, r.choice.none = allowed.Get("mode").Is("required"), choice, `"none"`
	for v := range allowed.Get("tools").Items() {
		r.choice.allowed = append(r.choice.allowed, tool{value: v, name: openAIToolName(v)})
	}
}

// addOpenAITools adds tools to a list. With late set, they are not at the head of the prompt.
func (r *Request) addOpenAITools(tools scan.Value, list int, late bool) {
	for v := range tools.Items() {
		r.cacheMarker(v)
		if !v.Get("type").Is("namespace") {
			r.addTool(tool{value: v, name: openAIToolName(v), list: list, late: late})
			continue
		}
		inner := r.addToolList(list, v)
		for member := range v.Get("tools").Items() {
			r.addTool(tool{value: member, name: openAIToolName(member), namespace: v.Get("name").Text(), list: inner, late: late})
		}
	}
}

// readOpenAICaching notes where the provider will write its cache entry.
func (r *Request) readOpenAICaching() {
	implicit := gptAtLeast(r.Model, 5, 6) && !r.root.Get("prompt_cache_options").Get("mode").Is("explicit")
	r.autoBreakpoint = r.cacheMarker(r.root).IsSet() || implicit
}

// gptAtLeast reports whether model names that version of GPT or a later one.
func gptAtLeast(model string, major, minor int) bool {
	_, version, _ := strings.Cut(strings.ToLower(model), "gpt-")
	gotMajor, rest := leadingNumber(version)
	gotMinor := 0
	if rest, ok := strings.CutPrefix(rest, "."); ok {
		gotMinor, _ = leadingNumber(rest)
	}
	// Azure writes 3.5 as 35.
	return gotMajor < 30 && (gotMajor > major || gotMajor == major && gotMinor >= minor)
}

func leadingNumber(s string) (n int, rest string) {
	if rest = strings.TrimLeft(s, "0123456789"); len(rest) < len(s) {
		n, _ = strconv.Atoi(s[:len(s)-len(rest)])
	}
	return n, rest
}
