package jinja

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"
)

func single(text string) Source {
	return Source{Name: "main.j2", Files: map[string]string{"main.j2": text}}
}

func mustCompile(t testing.TB, text string, variables ...string) *Template {
	t.Helper()
	template, err := Compile(single(text), variables)
	if err != nil {
		t.Fatal(err)
	}
	return template
}

func TestPlainOnlyForBarePrintsAndTruthTests(t *testing.T) {
	g := readGolden(t)
	for text, want := range map[string]bool{
		`unused`:                         true,
		`{{ name }} {{- (name) }}`:       true,
		`{{ "a" if name or no else 1 }}`: true,
		`{% if no %}{% elif not name and (name or no) %}{{ name }}{% endif %}`: true,
		`{% for x in nums if name %}{% include "parts/row.j2" %}{% endfor %}`:  true,
		`{% extends "base.j2" %}{% block rules %}{{ name }}{% endblock %}`:     true,

		`{{ name|upper }}`:                                                  false,
		`{{ name or "x" }}`:                                                 false,
		`{{ name if yes }}`:                                                 false,
		`{% if name == "Ada" %}{% endif %}`:                                 false,
		`{% if (name or "x")|length %}{% endif %}`:                          false,
		`{% for c in name %}{% endfor %}`:                                   false,
		`{% filter upper %}{{ name }}{% endfilter %}`:                       false,
		`{% set x %}{{ name }}{% endset %}`:                                 false,
		`{% macro m() %}{{ name }}{% endmacro %}`:                           false,
		`{{ name }}{% for name in nums %}{% endfor %}`:                      false,
		`{% if no %}{% set name = 1 %}{% endif %}{{name}}`:                  false,
		`{% from "greet.j2" import greet with context %}`:                   false,
		`{% set x %}{% include "base.j2" %}{% endset %}`:                    false,
		`{% extends "own" %}{% block b %}{{ super()|upper }}{% endblock %}`: false,
	} {
		template, err := g.compile(text, map[string]string{"own": "{% block b %}{{ name }}{% endblock %}"})
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if got := template.Plain("name"); got != want {
			t.Errorf("%s: Plain = %v", text, got)
		}
		if got := template.Uses("name"); got != (text != "unused") || template.Uses("zh") {
			t.Errorf("%s: Uses is wrong", text)
		}
	}
}

// checkPlain renders with a placeholder for each plain string, and reports how many there were.
func checkPlain(t *testing.T, g *golden, text string, files map[string]string) int {
	template, err := g.compile(text, files)
	if err != nil {
		return 0
	}
	want, err := template.Render(g.Vars)
	if err != nil {
		return 0
	}
	vars := maps.Clone(g.Vars)
	var pairs []string
	for name, v := range g.Vars {
		if s, _ := v.Text(); s != "" && template.Uses(name) && template.Plain(name) {
			vars[name] = String("\x00" + name + "\x00")
			pairs = append(pairs, vars[name].s, s)
		}
	}
	got, err := template.Render(vars)
	if got = strings.NewReplacer(pairs...).Replace(got); err != nil || got != want {
		t.Errorf("%q with placeholders: %v\n got %q\nwant %q", text, err, got, want)
	}
	return len(pairs) / 2
}

func TestPlainVariablesCanBeFilledInAfterRendering(t *testing.T) {
	g, n := readGolden(t), 0
	for _, c := range g.cases {
		n += checkPlain(t, g, c.Source, c.Files)
	}
	if n < 50 {
		t.Errorf("only %d plain variables were checked", n)
	}
}

func TestValuesAreNeverReadAsTemplates(t *testing.T) {
	const value = "  {% include 'x' %}\r\n{{ 1 // 0 }} {# <&> \x00\xff\n"
	got, err := mustCompile(t, "{{ a }}[{{ absent }}]", "a", "absent").Render(map[string]Value{"a": String(value)})
	if err != nil || got != value+"[]" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestErrorsDoNotQuoteValues(t *testing.T) {
	vars := map[string]Value{"a": String("__secret%secret"), "now": Time(time.Unix(0, 0))}
	for _, text := range []string{"{{ a + 1 }}", "{{ a[a] }}", "{{ now[a] }}", "{{ a|abs }}", "{{ {}|dictsort(by=a) }}", "{{ now.strftime(a) }}"} {
		if _, err := mustCompile(t, text, "a", "now").Render(vars); err == nil || strings.Contains(describe(err), "secret") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestConcurrentRendersDoNotShareState(t *testing.T) {
	template := mustCompile(t, `{% macro m(x) %}<{{ x }}>{% endmacro %}{% set s = namespace(n=0) %}`+
		`{% for i in range(9) %}{% set s.n = s.n + id %}{% endfor %}{{ m(s.n) }}`, "id")
	var wg sync.WaitGroup
	for id := range int64(8) {
		wg.Go(func() {
			for range 200 {
				if got, err := template.Render(map[string]Value{"id": Int(id)}); err != nil || got != fmt.Sprintf("<%d>", 9*id) {
					t.Errorf("id %d: got %q, %v", id, got, err)
				}
			}
		})
	}
	wg.Wait()
}

func TestValuesSurviveJSON(t *testing.T) {
	at := Time(time.Date(2026, 3, 8, 7, 5, 9, 123, time.FixedZone("", 3600)))
	want := Map([]string{"z", "a", "<中>"}, []Value{List(Int(-1<<63), Bool(true), String("1"), Value{}, List()), Map(nil, nil), at})
	data, err := json.Marshal(want)
	var got Value
	if err == nil {
		err = json.Unmarshal(data, &got)
	}
	if err != nil || !equal(got, want) || !reflect.DeepEqual(got.keys, want.keys) || got.items[0].text() != want.items[0].text() {
		t.Errorf("%s did not come back: %v", data, err)
	}
	for _, bad := range []string{"1.5", "[99999999999999999999]", strings.Repeat("[", 999) + strings.Repeat("]", 999)} {
		if json.Unmarshal([]byte(bad), &got) == nil {
			t.Errorf("%.30s was accepted", bad)
		}
	}
}

func TestGatherFollowsEveryReferenceAndCleansFiles(t *testing.T) {
	disk := Source{Files: map[string]string{
		"main.j2": "\ufeff{% extends 'base' %}\r\n{% block b %}\r\n{% if 0 %}{% else %}{% include './sub/a' %}{% endif %}{% endblock %}\r\n",
		"base":    "{% import 'lib' as l %}{% block b %}{% endblock %}{# {% include 'comment' %} #}",
		"sub/a":   "\ufeff{% from 'lib' import x %}{{ x }}\r\n中\r\n",
		"lib":     "{% set x = 1 %}{% raw %}{% include 'raw' %}{% endraw %}",
		"unused":  "",
	}}
	src, err := Gather("main.j2", disk.read)
	if err != nil || len(src.Files) != 4 || src.Files["sub/a"] != "{% from 'lib' import x %}{{ x }}\n中\n" {
		t.Fatalf("got %q, %v", src.Files, err)
	}
	template, err := Compile(src, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := template.Render(nil); err != nil || got != "1\n中" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := Gather("main.j2", single("\xff\xfeh\x00i\x00").read); !strings.Contains(describe(err), "main.j2: the file is not UTF-8") {
		t.Errorf("UTF-16: %v", err)
	}
}

func TestGatherStaysInTheFolder(t *testing.T) {
	for _, name := range []string{"../x", "/x", "a/../../x", "a/../x", `..\\x`, "C:x", `\x2e./x`} {
		_, err := Gather("main.j2", func(asked string) (string, error) {
			if asked != "main.j2" {
				t.Errorf("%s: read %s", name, asked)
			}
			return "{% include '" + name + "' %}", nil
		})
		if !strings.Contains(describe(err), "outside the template's folder") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func BenchmarkRender(b *testing.B) {
	template := mustCompile(b, "{{ role }}\n{% if tools %}\n# Tools\n{{ tools }}\n{% endif %}\n{% if not task %}\nWait.\n{% endif %}", "role", "tools", "task")
	vars := map[string]Value{"role": String(strings.Repeat("role ", 100)), "tools": String(strings.Repeat("tool ", 100))}
	b.ReportAllocs()
	for b.Loop() {
		if _, err := template.Render(vars); err != nil {
			b.Fatal(err)
		}
	}
}
