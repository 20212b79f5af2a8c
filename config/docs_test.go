package config

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func page(t *testing.T) string {
	text, err := os.ReadFile("../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// documented maps each key in the page's tables to its default.
func documented(t *testing.T) map[string]string {
	keys := map[string]string{}
	for _, m := range regexp.MustCompile("(?m)^\\| `([a-z_.]+)` \\| (?:`(.*?)` )?\\|").FindAllStringSubmatch(page(t), -1) {
		keys[m[1]] = m[2]
	}
	return keys
}

// nest returns YAML that sets the dotted key to value.
func nest(key, value string) string {
	for _, name := range slices.Backward(strings.Split(key, ".")) {
		if name != "" {
			value = "{" + name + ": " + value + "}"
		}
	}
	return value
}

// keysUnder asks the loader, whose hint for an unknown key lists the known ones.
func keysUnder(t *testing.T, key string) []string {
	_, err := tryLoad(t, nest(key, "{qqqqqq: 1}"), Flags{Offline: true})
	if err == nil {
		return nil
	}
	m := regexp.MustCompile("the keys here are (.*)").FindStringSubmatch(err.Error())
	if m == nil {
		return nil
	}
	return strings.Split(m[1], ", ")
}

func TestThePageListsExactlyTheKeysThatLoad(t *testing.T) {
	docs, top := documented(t), keysUnder(t, "")
	equal(t, "bypass's keys", keysUnder(t, "bypass"), keysUnder(t, "routes.match"))
	var visit func(key string)
	visit = func(key string) {
		below := keysUnder(t, key)
		if key == "bypass" {
			below = nil
		}
		if key == "prompt.canary" { // the rest are prompt's own
			below = slices.DeleteFunc(below, func(name string) bool { return slices.Contains(keysUnder(t, "prompt"), name) })
		}
		if _, ok := docs[key]; !ok && below == nil {
			t.Errorf("%s is not documented", key)
		}
		delete(docs, key)
		for _, name := range below {
			if key != "routes" || !slices.Contains(top, name) {
				visit(key + "." + name)
			}
		}
	}
	for _, key := range top {
		visit(key)
	}
	if len(docs) > 0 {
		t.Errorf("documented but unknown: %v", slices.Sorted(maps.Keys(docs)))
	}
}

func TestThePagesDefaultsAreTheRealOnes(t *testing.T) {
	load := func(text string) (Config, Route, string) {
		c := *mustLoad(t, text, Flags{Upstream: "echo"})
		r := *c.Routes[0]
		version := r.Policy.Prompt.Version()
		c.Routes, c.files, r.Policy.Prompt = nil, nil, nil
		return c, r, version
	}
	for key, value := range documented(t) {
		if value == "" {
			continue
		}
		unset, set := "", nest(key, `"`+value+`"`)
		if key == "turn.move.as" {
			unset, set = nest("turn.move", "{match: x}"), nest("turn.move", "{match: x, as: "+value+"}")
		}
		if key == "memory.summary.keep_turns" {
			unset, set = nest("memory.summary", "{model: m}"), nest("memory.summary", "{model: m, keep_turns: "+value+"}")
		}
		c1, r1, v1 := load(unset)
		c2, r2, v2 := load(set)
		if !reflect.DeepEqual(c1, c2) || !reflect.DeepEqual(r1, r2) || v1 != v2 {
			t.Errorf("%s does not default to %s", key, value)
		}
	}
}

func TestThePagesBlocksAndTheExamplesLoad(t *testing.T) {
	files, _ := filepath.Glob("../examples/*.yaml")
	nested, _ := filepath.Glob("../examples/*/preface.yaml")
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(page(t), -1)
	if len(files) == 0 || len(nested) == 0 || len(blocks) == 0 {
		t.Fatal("nothing to load")
	}
	for _, m := range blocks {
		f := Flags{}
		if !strings.Contains(m[1], "upstream:") {
			f.Upstream = "echo"
		}
		mustLoad(t, m[1], f, "OPENAI_API_KEY", "a", "ANTHROPIC_API_KEY", "b", "WEB_APP_TOKEN", "c", "CRM_DATABASE_URL", "postgres://crm/crm")
	}
	for _, file := range append(files, nested...) {
		if _, err := Load(Flags{Config: file}, env("OPENAI_API_KEY", "a", "ANTHROPIC_API_KEY", "b", "WEB_APP_TOKEN", "c")); err != nil {
			t.Error(err)
		}
	}
}
