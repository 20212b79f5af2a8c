package jinja

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func describe(err error) string {
	var e *Error
	if !errors.As(err, &e) {
		return fmt.Sprintf("not an *Error: %v", err)
	}
	return e.Error() + " (" + e.Hint + ")"
}

func TestMistakesAreRefusedAtLoadEvenWhereUnreached(t *testing.T) {
	g := readGolden(t)
	for text, want := range map[string]string{
		`{{ namex }}`:                      `unknown variable "namex" (did you mean "name"?)`,
		`{{ customer|default("") }}`:       `unknown variable "customer" (the variables are empty, n, name,`,
		`{{ name|uper }}`:                  `filter "uper" (did you mean "upper"?)`,
		`{{ name is strng }}`:              `test "strng"`,
		`{{ words|map("nope")|list }}`:     `filter "nope"`,
		`{{ words|select("nope")|list }}`:  `test "nope"`,
		`{{ name.format(1) }}`:             `method "format" (join the parts with ~)`,
		`{{ name|trim(width=1) }}`:         `argument "width"`,
		`{{ name|replace("a") }}`:          `needs the argument "new"`,
		`{{ "%s" % name }}`:                `formatting with %`,
		`{{ n / 2 }}`:                      `(use //`,
		`{{ 2 ** n }}`:                     `operator **`,
		`{{ 2.5 }}`:                        `decimal numbers`,
		`{{ words|map("upper") }}`:         `(add |list`,
		`{{ words|select|length }}`:        `(add |list`,
		`{{ range(3) }}`:                   `(add |list`,
		`{{ user.items }}`:                 `is a method`,
		`{{ now.strftime("%Q") }}`:         `unsupported % directive`,
		`{{ lipsum() }}`:                   `unknown function "lipsum"`,
		`{{ self.b() }}`:                   `unknown variable "self"`,
		`{{ super() }}`:                    `overrides another`,
		`{{ loop.index }}`:                 `inside a for`,
		`{{ name name }}`:                  `unexpected "name"`,
		`{{ name|d("a" "b") }}`:            `unexpected string`,
		`{{ name; }}`:                      `unexpected ';'`,
		`{{ “name” }}`:                     `unexpected '“'`,
		`{{ name + }}`:                     `incomplete`,
		`{{ }}`:                            `expected an expression`,
		`{{ [1) }}`:                        `unbalanced`,
		`{{ "\N{DASH}" }}`:                 `unsupported escape`,
		`{{ "a }}`:                         `string is not closed`,
		`{# a`:                             `comment is not closed`,
		`{% raw %}`:                        `raw is not closed`,
		`{% else if n %}`:                  `unexpected "if"`,
		`{% endfor %}`:                     `the if on line 2 is still open`,
		`{% break %}`:                      `unsupported tag "break"`,
		`{% call m() %}{% endcall %}`:      `unsupported tag "call"`,
		`{% set user.role = 1 %}`:          `not a namespace`,
		`{% set loop = 1 %}`:               `reserved`,
		`{% macro m() %}{% endmacro %}`:    `inside another tag`,
		`{% extends "base.j2" %}`:          `extends cannot be`,
		`{% include name %}`:               `one quoted file name`,
		`{% include "gone.j2" %}`:          `cannot read "gone.j2"`,
		`{% include "main.j2" %}`:          `cycle: main.j2 -> main.j2`,
		`{% include "../base.j2" %}`:       `outside the template's folder`,
		`{% block b scoped %}{%endblock%}`: `unexpected "scoped"`,

		`{% for x in nums recursive %}{% endfor %}`:                          `unexpected "recursive"`,
		`{% for x in nums %}{% endfor %}{{ x }}`:                             `unknown variable "x"`,
		`{% for x in nums %}{{ loop }}{% endfor %}`:                          `not a value`,
		`{% for x in nums %}{{ n }}{% endfor %}{% set n=1 %}`:                `is set after`,
		`{% set s = namespace(a=1) %}{{ s.b }}`:                              `"s" has no "b"`,
		`{% set s = namespace(a=1) %}{% for x in nums if s.a %}{% endfor %}`: `cannot use a namespace`,
	} {
		_, err := g.compile("{# a\n#}{% if false %}\n"+text+"{% endif %}", nil)
		if got := describe(err); !strings.HasPrefix(got, "main.j2:3: ") || !strings.Contains(got, want) {
			t.Errorf("%s\n got %s\nwant main.j2:3 and %s", text, got, want)
		}
	}
}

func TestFaultsNameTheFileAndLineTheyAreIn(t *testing.T) {
	g := readGolden(t)
	files := map[string]string{"a": "\n{% include 'b' %}", "b": "\n\n{% include 'a' %}", "zero": "\n\n{{ 1 // 0 }}",
		"late": "{% set n %}{{ n }}{% endset %}"}
	for text, want := range map[string]string{
		"{% include 'a' %}":                                        "b:3: files refer to each other in a cycle: main.j2 -> a -> b -> a",
		"{% include 'zero' %}":                                     "zero:3: division by zero",
		"{% import 'greet.j2' as g %}":                             `greet.j2:1: unknown variable "name" (an imported file sees`,
		"\n{% from 'lib.j2' import bulet %}":                       `main.j2:2: "lib.j2" has no "bulet" (did you mean "bullet"?)`,
		"{% extends 'base.j2' %}\n{% block rulez %}{% endblock %}": `main.j2:2: block "rulez" is never shown`,
		"{% extends 'base.j2' %}\n{{ name }}":                      "main.j2:2: after extends",
		"{% macro m() %}\n{{ m() }}{% endmacro %}":                 `main.j2:2: macro "m" calls itself`,
		"{% macro m() %}\n{{ nope }}{% endmacro %}":                `main.j2:2: unknown variable "nope"`,
		"{% macro m() %}\n{% endmacro %}\n{{ m() + 1 }}":           "main.j2:3: cannot add a string and an integer",
		"{% if no %}\n{% elif n % 0 %}{% endif %}":                 "main.j2:2: division by zero",
		"\n{% if yes %}\n":                                         "main.j2:2: if is not closed with endif",
		"{% import 'late' as l with context %}":                    `late:1: "n" is set after`,
		"{{ nums in user }}":                                       "main.j2:1: a list cannot be a key",
		"{{ user.x.y }}":                                           "main.j2:1: cannot look inside an undefined value",
		"{{ name.__class__ }}":                                     "main.j2:1: in Jinja2 this name is one of Python's attributes",
		"{{ '<' + name|tojson }}":                                  "main.j2:1: in Jinja2, + escapes HTML",
		"{% macro a() %}{{ b() }}{% endmacro %}\n{% macro b() %}{{ a() }}{% endmacro %}": `main.j2:2: macro "a" calls itself`,
	} {
		if _, err := g.render(t, text, files); !strings.HasPrefix(describe(err), want) {
			t.Errorf("%q\n got %s\nwant %s", text, describe(err), want)
		}
	}
}

func TestTheClockIsPointedToTurnExtra(t *testing.T) {
	for _, text := range []string{"{{ now }}", "{{ now() }}", `{{ now.strftime("%F") }}`} {
		_, err := Compile(single(text), []string{"row"})
		if got := describe(err); !strings.Contains(got, "turn.extra") || !strings.Contains(got, "cache") {
			t.Errorf("%s: %s", text, got)
		}
	}
}

func TestRunawayTemplatesHitALimit(t *testing.T) {
	g := readGolden(t)
	grow := func(first, next string) string {
		return "{% set s = namespace(v=" + first + ") %}{% for i in range(9999) %}{% set s.v = " + next + " %}{% endfor %}"
	}
	files := map[string]string{"f40": "", "big": strings.Repeat("x", 1<<19)}
	files["wide"] = "{% block b %}{% set a" + strings.Repeat(",a", 9999) + " = [] %}{% endblock %}"
	macros := "{% macro m0() %}{% endmacro %}"
	for i := range 40 {
		files[fmt.Sprint("f", i)] = strings.Repeat(fmt.Sprintf("{%% include 'f%d' %%}", i+1), 2)
		macros += fmt.Sprintf("{%% macro m%d() %%}{{ m%d() ~ m%[2]d() }}{%% endmacro %%}", i+1, i)
	}
	for _, c := range []struct{ text, want string }{
		{strings.Repeat("x", maxSource+1), "larger than 1 MiB"},
		{strings.Repeat("{##}", maxTags+1), "more than 10000 tags"},
		{strings.Repeat("{% include 'big' %}", 40), "includes written out"},
		{"{% extends 'wide' %}{% block b %}" + strings.Repeat("{{ super() }}", 999) + "{% endblock %}", "tags and tokens"},
		{"{% include 'f0' %}", "tags and tokens"},
		{strings.Repeat("{% if n %}", 999), "nested more than"},
		{"{{ " + strings.Repeat("(", 99999), "nested more than"},
		{"{{ n" + strings.Repeat("+n", 9999) + " }}", "nested more than"},
		{"{{ n" + strings.Repeat("[0]", 9999) + " }}", "nested more than"},
		{"{{ n" + strings.Repeat(" if n else n", 9999) + " }}", "nested more than"},
		{macros + "{{ m40() }}", "steps"},
		{"{% for i in range(999999999999) %}{% endfor %}", "items"},
		{"{% for i in range(9999) %}{% for j in range(9999) %}{% endfor %}{% endfor %}", "steps"},
		{"{% for i in range(99) %}{% include 'big' %}{% include 'big' %}{% endfor %}", "larger than 64 MiB"},
		{"{{ (name * 999999999999)|length }}", "larger than 64 MiB"},
		{"{{ (nums * 99999)|length }}", "items"},
		{"{{ ('x' * 999999)|list|length }}", "items"},
		{"{{ (',' * 999999).split(',')|length }}", "items"},
		{"{{ ('x' * 99999)|replace('x', 'x' * 99999) }}", "larger than 64 MiB"},
		{"{{ range(9999)|join('x' * 99999) }}", "larger than 64 MiB"},
		{"{{ ('x\n' * 9999)|indent('x' * 99999) }}", "larger than 64 MiB"},
		{"{{ user|tojson(999999999) }}", "cannot indent"},
		{"{% set s = 'x' * 999999 %}{% for i in range(9999) if 'y' in s %}{% endfor %}", "256 MiB of data"},
		{grow("'x'", "s.v ~ s.v"), "MiB"},
		{grow("1", "[s.v, s.v]"), "larger than 64 MiB"},
		{grow("1", "[s.v]"), "nested more than"},
		{grow("2", "s.v * s.v"), "64 bits"},
		{grow("2", "s.v + s.v"), "64 bits"},
	} {
		if _, err := g.render(t, c.text, files); !strings.Contains(describe(err), c.want) {
			t.Errorf("%.80q\n got %s\nwant %s", c.text, describe(err), c.want)
		}
	}
}

func FuzzCompileAndRender(f *testing.F) {
	g := readGolden(f)
	for _, c := range g.cases {
		if c.Group == "subset" {
			f.Add(c.Source)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := g.render(t, text, nil); err == nil {
			checkPlain(t, g, text, nil)
		}
	})
}
