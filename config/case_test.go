package config

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func casesFrom(t *testing.T, text string) ([]*Case, error) {
	path := filepath.Join(t.TempDir(), "c.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadCases(path)
}

const sampleCase = `- name: 一
  profile: {zip: 01234, ok: no}
  vars: {list: [1, 007, true], price: 1.10}
  messages:
    - {role: user, content: hi}
    - {role: assistant, tool_calls: [{id: c, type: function, function: {name: f, arguments: '{"b": 1, "a": 2}'}}]}
    - {role: tool, tool_call_id: c, content: 1e3}
  assert:
    - type: not-contains
      value: |
        two
        lines
`

func TestACaseReadsTheSameHoweverItIsSaved(t *testing.T) {
	const want = `[{"Profile":[{"Key":"zip","Value":"01234"},{"Key":"ok","Value":"no"}],"Vars":{"list":"[1,\"007\",true]","price":"1.10"},` +
		`"Messages":[{"Role":"user","Content":"hi"},{"Role":"assistant","Content":"","Calls":[{"ID":"c","Name":"f","Arguments":{"b":1,"a":2}}]},` +
		`{"Role":"tool","Content":"1e3","CallID":"c","Tool":"f"}],"Assert":[{"Type":"contains","Not":true,"Values":["two\nlines"]}]}]`
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sampleCase)
	for _, text := range []string{
		sampleCase, "\ufeff" + sampleCase, strings.ReplaceAll(sampleCase, "\n", "\r\n"), utf16, "---\n" + sampleCase + "---\n",
		strings.TrimSuffix(sampleCase, "\n"), strings.Replace(sampleCase, `'{"b": 1, "a": 2}'`, "{b: 1, a: 2}", 1),
	} {
		cases, err := casesFrom(t, text)
		if got, _ := json.Marshal(cases); err != nil || string(got) != want || cases[0].Name != "一" || cases[0].Section != "c" {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
}

func TestAMistakeInACaseIsNamedWithItsLine(t *testing.T) {
	const user, assert = "{role: user, content: hi}", "{type: is-json}"
	with := func(messages, assert, more string) string {
		return "- name: a\n  messages: [" + messages + "]\n  assert: [" + assert + "]\n  " + more
	}
	for text, want := range map[string]string{
		"":                                "c.yaml: holds no cases",
		with(user, assert, "asserts: []"): ":4: unknown key \"case.asserts\"\n  hint: the closest known key is \"assert\"",
		with(user, "", ""):                ":1: case asserts nothing",
		with("", assert, ""):              ":1: case has no messages",
		with(user, assert, "profile: {city: Paris, France}"):                                      ":4: case.profile.France has no value",
		with(user, assert, "tools: {name: f, parameters: {description: a, b}}"):                   ":4: case.tools.parameters.b has no value",
		with(user, assert, "episodes: {text: a, time: 1/2/2026}"):                                 ":4: case.episodes.time cannot be",
		with(user, assert, "\n") + with(user, assert, ""):                                         `:5: the name "a" is taken`,
		with("{role: user, content: Hello, world}", assert, ""):                                   `:2: unknown key "case.messages[0].world"`,
		with(user+", {role: assistant, content: x}", assert, ""):                                  "leaves the model nothing to answer",
		with(user+", {role: tool, tool_call_id: x}", assert, ""):                                  "answers no open tool call",
		with("{role: assistant, tool_calls: {id: c, name: f}}, "+user, assert, ""):                `comes before the result of call "c"`,
		with("{role: assistant, tool_calls: {id: c, name: f, arguments: '{id: 7}'}}", assert, ""): "is not a JSON object",
		with(user, "{type: contain, value: a}", ""):                                               `:3: case.assert[0].type cannot be "contain"`,
		with(user, "{type: not-contains, value: }", ""):                                           "value is empty",
		with(user, "{type: not-contains}", ""):                                                    "has no value",
		with(user, "{type: contains-all, value: []}", ""):                                         "has no value",
		with(user, "{type: contains, value: [1]}", ""):                                            "must be text, not a list",
		with(user, "{type: contains-any, value: 'a, b'}", ""):                                     "must be a list",
		with(user, "{type: is-json, value: {type: object}}", ""):                                  "checks no schema",
		with(user, "{type: equals, value: 'file://a.txt'}", ""):                                   "names a file",
		with(user, "{type: regex, value: '(?=a)'}", ""):                                           "is not a regular expression",
		with(user, `{type: not-regex, value: "\bno\b"}`, ""):                                      "holds a backspace",
		with(user, "{type: not-regex, value: /no/i}", ""):                                         "between slashes",
	} {
		if _, err := casesFrom(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", text, err, want)
		}
	}
}

func TestTheEvalsPageHasACaseThatLoadsAndEveryAssertion(t *testing.T) {
	text, err := os.ReadFile("../docs/evals.md")
	if err != nil {
		t.Fatal(err)
	}
	_, block, _ := strings.Cut(string(text), "```yaml\n")
	block, _, _ = strings.Cut(block, "```")
	if _, err := casesFrom(t, block); err != nil {
		t.Error(err)
	}
	for _, name := range AssertionTypes {
		if !strings.Contains(string(text), "`"+name+"`") {
			t.Errorf("%s is not documented", name)
		}
	}
}

func FuzzCases(f *testing.F) {
	f.Add(sampleCase)
	f.Fuzz(func(t *testing.T, text string) {
		cases, _ := casesFrom(t, text)
		for _, c := range cases {
			if _, err := json.Marshal(c); err != nil || len(c.Messages) == 0 || len(c.Assert) == 0 {
				t.Errorf("accepted %+v: %v", c, err)
			}
		}
	})
}

func TestACommentCannotSilentlyShortenACase(t *testing.T) {
	for line, refused := range map[string]bool{"order #7": true, "'order #7'": false, "order # a comment": false, "'order' #comment": false} {
		text := "name: a\nmessages: {role: user, content: hi}\nassert:\n  type: contains\n  value: " + line + "\n"
		if _, err := casesFrom(t, text); (err != nil) != refused || refused && !strings.Contains(err.Error(), "c.yaml:5: text is cut short") {
			t.Errorf("%s: %v", line, err)
		}
	}
}
