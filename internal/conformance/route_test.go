package conformance

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
)

func TestFirstRouteWhoseConditionsAllHoldWins(t *testing.T) {
	const yaml = `
prompt: {role: default, output: Inherited.}
routes:
  - {name: prefix, match: {prefix: /team}, prompt: {role: prefix}, upstream: MOCK/elsewhere}
  - {name: both, match: {model: "*-mini", header: {X-Tier: gold}}, prompt: {role: both}}
  - {name: model, match: {model: ["*-mini", nano]}, prompt: {role: model}}
  - {name: header, match: {header: {X-Tier: "?*"}}, prompt: {role: header}}
  - {name: system, match: {system: "*a title*"}, prompt: {role: system}}
`
	start(t, yaml).onEveryAPI(t, func(t *testing.T, s session) {
		for _, c := range []struct{ prefix, model, system, header, want string }{
			{"", "", "", "X-Other: gold", "default"},
			{"/team", "a-mini", "", "X-Tier: gold", "prefix"},
			{"/teams", "", "", "X-Tier: ", "default"},
			{"", "a-mini", "", "x-tier: gold", "both"},
			{"", "org-a-mini", "", "X-Tier: tin", "model"},
			{"", "a-mini-2", "", "X-Tier: tin", "header"},
			{"", "", "", "X-Tier: {{TIER}}", "default"},
			{"", "", "You/I.\nWrite a title.\nNow.", "X-Other: x", "system"},
		} {
			request := hello(c.system)
			request.model = c.model
			o := s.post(t, c.prefix+s.target(request)+"?a=%2F", s.body(request), c.header)
			if got := s.view(o).prompt(); !strings.HasPrefix(got, layer("Role and red lines", c.want)) || !strings.Contains(got, "Inherited.") {
				t.Errorf("%+v: got %q", c, got)
			}
			if c.want == "prefix" {
				c.prefix = "/elsewhere"
			}
			equal(t, "target", o.provider.target, c.prefix+s.target(request)+"?a=%2F")
		}
	})
}

func TestOneProxyServesEachAPIItsOwnRoute(t *testing.T) {
	yaml := "routes:\n"
	for _, a := range apis {
		yaml += fmt.Sprintf("  - {name: %s, match: {api: %[1]s}, upstream: MOCK/%[1]s-api}\n", a.name)
	}
	r := start(t, yaml)
	r.onEveryAPI(t, func(t *testing.T, s session) {
		equal(t, "target", s.try(hello()).relayed(t).target, "/"+s.name+"-api"+s.target(hello()))
	})
	for header, want := range map[string]string{"Authorization: Bearer k": "/chat", "Anthropic-Version: 2023-06-01": "/anthropic", "X-Goog-Api-Key: k": "/gemini"} {
		equal(t, "a path that providers share", r.post(t, "/v1/files", nil, header).relayed(t).target, want+"-api/v1/files")
	}
}

func TestBypassRelaysTheBodyUntouched(t *testing.T) {
	const yaml = `
turn: {extra: Be quick.}
bypass:
  - prefix: /raw
  - model: titler
  - header: {X-Task: "?*"}
  - system: "Write a title*"
  - {api: "*", header: {X-Both: a}, model: both}
`
	start(t, yaml).onEveryAPI(t, func(t *testing.T, s session) {
		for _, c := range []struct {
			prefix, model, system, header string
			bypassed                      bool
		}{
			{"/raw", "", "", "A: b", true},
			{"", "titler", "", "A: b", true},
			{"", "", "", "X-Task: title", true},
			{"", "", "Write a title.\nCurrent date: 2027-01-02", "A: b", true},
			{"", "both", "", "X-Both: a", true},
			{"", "", "", "X-Both: a", false},
			{"", "", "Never Write a title", "X-Task: ", false},
			{"", "", "", "X-Task: {{TASK}}", false},
			{"/rawer", "", "", "A: b", false},
			{"/raw/..", "", "", "A: b", false},
			{"/raw/%2e%2e", "", "", "A: b", false},
		} {
			request := chat{model: c.model, system: []string{c.system}, turns: []turn{user("Hi"), result("f", "7")}}
			o := s.post(t, c.prefix+s.target(request), s.body(request), c.header)
			equal(t, fmt.Sprintf("%+v untouched", c), bytes.Equal(o.relayed(t).body, s.body(request)), c.bypassed)
			equal(t, fmt.Sprintf("%+v has no version", c), o.header.Get("X-Preface-Prompt") == "", c.bypassed)
		}
	})
}

func TestControlsNeverReachTheProvider(t *testing.T) {
	const yaml = `
prompt: {vars: {plan: free}}
identity: {user: ["header:X-Login", "header:X-Preface-User"], conversation: "header:X-Chat"}
bypass: [{header: {X-Task: title}}]
`
	start(t, yaml).onEveryAPI(t, func(t *testing.T, s session) {
		c := hello()
		c.controls = obj{"user": "SECRET", "conversation": "SECRET", "memory": "off", "vars": obj{"plan": "SECRET"}}
		for _, task := range []string{"chat", "title"} {
			got := s.try(c, "X-Task: "+task, "X-Login: SECRET", "x-chat: SECRET", "x-preface-user: SECRET", "X-Preface-Conversation: SECRET",
				"X-Preface-Var-Plan: SECRET", "X-Preface-Memory: off", "X-Preface-Unknown: SECRET").relayed(t)
			if all := fmt.Sprint(got.header, string(got.body)); strings.Contains(all, "SECRET") || strings.Contains(strings.ToLower(all), "preface") {
				t.Errorf("%s: the provider got %s", task, all)
			}
			equal(t, "another header", got.header.Get("X-Task"), task)
		}

		c.controls = obj{"user": "SECRET", "taks": "x"}
		s.refused(s.try(c, "X-Task: title"), 400, "has no key")
		equal(t, "an unreadable body without controls", string(s.post(t, s.target(c), []byte("{"), "X-Task: title").relayed(t).body), "{")
	})
}

func TestUserIsTheFirstIdentityThatIsFilledIn(t *testing.T) {
	const yaml = "prompt: {template: t.j2}\nidentity: {user: ['header:X-Login', 'body:meta.id']}"
	start(t, yaml, "t.j2", "[{{ user_id }}]").onEveryAPI(t, func(t *testing.T, s session) {
		for _, c := range [][3]string{
			{"X-Login: ann", `"bob"`, "[ann]"},
			{"X-Login: UTF-8''%E6%9D%8E", `null`, "[李]"},
			{"X-Login: {{USER_ID}}", `"bob"`, "[bob]"},
			{"X-Login: ", `9007199254740993123`, "[9007199254740993123]"},
			{"X-Preface-User: eve", `{}`, "[]"},
		} {
			body := append([]byte(`{"meta":{"id":`+c[1]+`},`), s.body(hello())[1:]...)
			equal(t, c[0], s.view(s.post(t, s.target(hello()), body, c[0])).prompt(), c[2]+"\n\n"+dataRule)
		}
	})
}

func TestNoSpellingOfAPathGetsRoundTheRewrite(t *testing.T) {
	start(t, "").onEveryAPI(t, func(t *testing.T, s session) {
		path := s.target(hello())
		slash, last := strings.LastIndex(path, "/"), len(path)-1
		for _, spelled := range []string{
			path + "/", path + "//", path + "/.", path + "/x/..", path + ";v=1", path + "%20", path + "?x=/other", "/" + path, "/any/prefix" + path,
			strings.ToUpper(path), path[:slash] + "/" + path[slash:], path[:slash] + "/x/%2E%2e" + path[slash:],
			path[:slash] + "%2F" + path[slash+1:], path[:slash] + `\` + path[slash+1:],
			fmt.Sprintf("%s%%%02x", path[:last], path[last]), fmt.Sprintf("%s%%25%02x", path[:last], path[last]),
		} {
			equal(t, spelled, s.view(s.post(t, spelled, s.body(hello()))).prompt(), defaultPrompt(""))
		}
	})
}
