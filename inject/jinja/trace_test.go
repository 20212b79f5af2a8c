package jinja

import (
	"slices"
	"testing"
)

var traced = Source{Name: "main", Files: map[string]string{
	"main": "{# one\n   two #}\n# Role\n{% if a %}\nBefore {{ a|upper }} after\n{% else %}\nNever\n{% endif %}\n{% include 'part' %}\n\n{{ '' }}End",
	"part": "\nIncluded\n\n",
}}

func TestTraceNamesTheSourceOfEachLine(t *testing.T) {
	got, err := Trace(traced, map[string]Value{"a": String("x\ny")})
	want := []Line{
		{"main", 3, "# Role"}, {"main", 5, "Before X"}, {"main", 5, "Y after"},
		{"part", 1, ""}, {"part", 2, "Included"}, {"main", 10, ""}, {"main", 11, "End"},
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestLiteralsListsEveryBranchAndNoComment(t *testing.T) {
	got, err := Literals(traced)
	want := []Line{{"main", 3, "# Role"}, {"main", 5, "Before  after"}, {"main", 7, "Never"}, {"main", 11, "End"}, {"part", 2, "Included"}}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestALastNewlineMakesNoOtherSource(t *testing.T) {
	for _, text := range []string{"a", "a\n", "a\r\n"} {
		src, err := Gather("main", func(string) (string, error) { return text, nil })
		if err != nil || src.Files["main"] != "a\n" {
			t.Errorf("%q: got %q, %v", text, src.Files["main"], err)
		}
	}
}
