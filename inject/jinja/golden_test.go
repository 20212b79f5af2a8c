package jinja

import (
	"encoding/json"
	"errors"
	"flag"
	"maps"
	"os"
	"slices"
	"testing"
	"time"
)

var goldenPath = flag.String("golden", "testdata/golden.jsonl", "output of testdata/generate.py")

// golden is what Jinja2 made of a set of templates.
type golden struct {
	Now   time.Time
	Vars  map[string]Value
	Files map[string]string
	cases []goldenCase
}

type goldenCase struct {
	Group, Source, Want, Error string
	Files                      map[string]string
}

func readGolden(t testing.TB) *golden {
	f, err := os.Open(*goldenPath)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	g, d := new(golden), json.NewDecoder(f)
	err = d.Decode(g)
	for err == nil && d.More() {
		var c goldenCase
		err = d.Decode(&c)
		g.cases = append(g.cases, c)
	}
	if err != nil {
		t.Fatal(err)
	}
	g.Vars["now"] = Time(g.Now.In(time.FixedZone("CST", 8*3600)))
	return g
}

func (g *golden) compile(text string, files map[string]string) (*Template, error) {
	src := Source{Name: "main.j2", Files: map[string]string{"main.j2": text}}
	maps.Copy(src.Files, g.Files)
	maps.Copy(src.Files, files)
	return Compile(src, slices.Sorted(maps.Keys(g.Vars)))
}

func (g *golden) render(t testing.TB, text string, files map[string]string) (string, error) {
	t.Helper()
	var got string
	template, err := g.compile(text, files)
	if err == nil {
		got, err = template.Render(g.Vars)
	}
	if e := new(Error); err != nil && (!errors.As(err, &e) || e.Message == internalError || e.File == "") {
		t.Errorf("%q: badly reported: %v", text, err)
	}
	return got, err
}

// The subset and whitespace groups must all render. The other groups stray outside
// the subset on purpose: each template is either refused or rendered identically.
func TestOutputIsJinja2sOrAnError(t *testing.T) {
	g := readGolden(t)
	valid, same := map[string]int{}, map[string]int{}
	for _, c := range g.cases {
		got, err := g.render(t, c.Source, c.Files)
		if c.Error == "" {
			valid[c.Group]++
		}
		switch {
		case err != nil:
		case c.Error != "":
			t.Errorf("%q %q\nrendered %q, but Jinja2 raises %s", c.Source, c.Files, got, c.Error)
		case got != c.Want:
			t.Errorf("%q %q\n got %q\nwant %q", c.Source, c.Files, got, c.Want)
		default:
			same[c.Group]++
		}
		if err != nil && (c.Group == "subset" || c.Group == "whitespace") {
			t.Errorf("%q: %v", c.Source, err)
		}
	}
	for group, percent := range map[string]int{"subset": 100, "whitespace": 100, "expression": 95, "scoping": 45} {
		t.Logf("%s: %d identical of %d that Jinja2 renders", group, same[group], valid[group])
		if same[group] == 0 || same[group]*100 < valid[group]*percent {
			t.Errorf("%s: too many are refused", group)
		}
	}
}
