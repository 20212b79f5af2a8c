package scan

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"pgregory.net/rapid"
)

var testShape = Compile(Keys{
	"model": nil, "toolConfig": nil,
	"messages": {"role": nil, "content": {"text": nil, "~cache_control": nil}},
	"any":      {"*": nil},
}, Proto)

func parse(t *testing.T, src string) Value {
	t.Helper()
	v, err := new(Doc).Parse([]byte(src), testShape, 512)
	if err != nil {
		t.Fatalf("%s: %v", src, err)
	}
	return v
}

func TestFaultsSayWhatAndWhere(t *testing.T) {
	for src, want := range map[string]string{
		``:                                 "the JSON ends early at byte 0",
		`{"model":"m"`:                     "the JSON ends early at byte 12",
		`{"model":"m"} x`:                  "text follows the JSON value at byte 13",
		`{"a":NaN}`:                        "expected a JSON value at byte 5",
		`{"a":1,}`:                         "expected a key in double quotes at byte 7",
		`{"a":"\x"}`:                       "invalid escape in a string at byte 6",
		"{\"a\":\"\n\"}":                   "a control character in a string is not escaped at byte 6",
		`{"model":1,"mod\u0065l":2}`:       `duplicate key "model" at byte 11`,
		`{"model":1,"MODEL":2}`:            `duplicate key "model" at byte 11`,
		`{"meſſages":1}`:                   `the key "messages" is written in the wrong case at byte 1`,
		`{"toolConfig":1,"tool_config":2}`: `duplicate key "toolConfig" at byte 16`,
		strings.Repeat("[", 1<<20):         "the JSON is nested deeper than limits.depth at byte 512",
	} {
		if _, err := new(Doc).Parse([]byte(src), testShape, 512); err == nil || err.Error() != want {
			t.Errorf("%.40s: got %v, want %s", src, err, want)
		}
	}
}

func TestTooManyRecordedValuesAreRefused(t *testing.T) {
	list := `[` + strings.Repeat("0,", MaxValues) + `0]}`
	if _, err := new(Doc).Parse([]byte(`{"messages":`+list), testShape, 512); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v, want ErrTooLarge", err)
	}
	parse(t, `{"unwanted":`+list)
}

func TestValuesAreFoundInAnySpelling(t *testing.T) {
	const src = "\ufeff" + ` {"x":1,"x":2, "tool_config" : [1], "messages":[{"r\u006fle":"\u003cé\ud83d\ude00\ud83d"}], "any":{"k\n":true}}`
	v := parse(t, src)
	config := v.Get("toolConfig")
	if got := src[config.From():config.End()]; got != `"tool_config" : [1]` || config.Kind() != Array {
		t.Errorf("toolConfig is %s", got)
	}
	for m := range v.Get("messages").Items() {
		if !m.Get("role").Is("<é😀\ufffd") {
			t.Errorf("role is %q", m.Get("role").Text())
		}
	}
	if member := v.Get("any").Get("*"); member.Key() != "k\n" || !member.IsTrue() {
		t.Errorf("the wildcard gave %s", member.Member())
	}
	if v.Get("x").Exists() || v.Get("model").Get("role").Kind() != Absent {
		t.Error("found a value that the shape does not ask for")
	}
}

func TestSumsIgnoreSpellingButNotContent(t *testing.T) {
	const base = `{"messages":[{"role":"user","content":[{"text":"a<"}],"schema":{"a":1,"b":2}}]}`
	for _, c := range []struct {
		old, new string
		same     bool
	}{
		{`"a<"`, ` "\u0061\u003c" `, true},
		{`"role":"user","content":[{"text":"a<"}]`, `"content":[{"text":"a<"}],"role":"user"`, true},
		{`"a<"`, `"a<","cache_control":{"type":"ephemeral"}`, true},
		{`"role":"user"`, `"role":"user","name":null`, true},
		{`"a<"`, `"a>"`, false},
		{`"a":1,"b":2`, `"b":2,"a":1`, false},
		{`"a":1`, `"a":"1"`, false},
		{`"a":1`, `"a":1,"cache_control":1`, false},
		{`"role":"user"`, `"name":"user"`, false},
	} {
		if same := parse(t, base).Sum() == parse(t, strings.Replace(base, c.old, c.new, 1)).Sum(); same != c.same {
			t.Errorf("%s for %s: same = %v", c.new, c.old, same)
		}
	}
}

func TestACursorKeepsTheSpelling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var spellings []string
		text := rapid.String().Draw(t, "text")
		for _, c := range text {
			spelling := string(AppendEscaped(nil, []byte(string(c))))
			if rapid.Bool().Draw(t, "escape") {
				spelling = ""
				for _, unit := range utf16.AppendRune(nil, c) {
					spelling += fmt.Sprintf(`\u%04X`, unit)
				}
			}
			spellings = append(spellings, spelling)
		}
		spelled := []byte(strings.Join(spellings, ""))
		if got := Unescape(spelled); string(got) != text {
			t.Fatalf("%s decoded to %q", spelled, got)
		}
		n := rapid.IntRange(0, len(spellings)).Draw(t, "characters")
		cursor := NewCursor(spelled, len(text))
		head, tail := cursor.To(len(string([]rune(text)[:n]))), cursor.To(len(text))
		if string(head) != strings.Join(spellings[:n], "") || string(tail) != strings.Join(spellings[n:], "") {
			t.Fatalf("%s was cut into %s and %s", spelled, head, tail)
		}
	})
}

// FuzzParse holds the scanner to encoding/json.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,-0.5e+3,true,false,null,{}],"b":"\"\\\/\b\f\n\r\t\u00e9\ud83d\ude00\udc00 and a longer run of text"}`,
		`["` + strings.Repeat(`a \"line\"\\\\\n#] \u00e9\ud83d\ude00 é`, 70) + `"]`,
		`[01]`, `[1.]`, `-`, `tru`, `"\u12"`, "\"\x7f\xff\"", `{"a" 1}`, `[,]`, ` [ ] `, `"\ud83d\u0041"`, "0\x00",
	} {
		f.Add([]byte(seed))
	}
	everything := Compile(Keys{"*": {"*": {}}}, Exact)
	decode := func(t *testing.T, src []byte) (v any) {
		d := json.NewDecoder(bytes.NewReader(src))
		d.UseNumber()
		if err := d.Decode(&v); err != nil {
			t.Fatalf("%q: %v", src, err)
		}
		return v
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		v, err := new(Doc).Parse(src, everything, MaxDepth)
		src = bytes.TrimPrefix(src, []byte("\ufeff"))
		if (err == nil) != json.Valid(src) {
			t.Fatalf("%q: got %v, but json.Valid says %v", src, err, json.Valid(src))
		}
		if err != nil || !utf8.Valid(src) {
			return
		}
		compact := v.AppendCompact(nil)
		if !reflect.DeepEqual(decode(t, compact), decode(t, src)) {
			t.Fatalf("%q became %q", src, compact)
		}
		if again, err := new(Doc).Parse(compact, everything, MaxDepth); err != nil || again.Sum() != v.Sum() {
			t.Fatalf("%q and %q have different sums (%v)", src, compact, err)
		}
		for item := range v.Children() {
			if want, ok := decode(t, item.Raw()).(string); ok && !item.Is(want) {
				t.Fatalf("%s decoded to %q", item.Raw(), item.Text())
			}
		}
	})
}

func TestWhatADocHasReadBeforeChangesNothing(t *testing.T) {
	repeating, plain := Compile(Keys{"=schema": nil}, Exact), Compile(Keys{}, Exact)
	schemas := rapid.SampledFrom([]string{`{}`, `{"a":1}`, `{"a":12}`, `{"a":[[1]]}`, `{"a":1`, `{"a":1}}`, `1`, `12`, `null`})
	rapid.Check(t, func(t *rapid.T) {
		var used Doc
		for range 8 {
			src := []byte(`[{"schema":` + strings.Join(rapid.SliceOfN(schemas, 1, 3).Draw(t, "schemas"), `},{"schema":`) + `}]`)
			depth := rapid.IntRange(3, 5).Draw(t, "depth")
			got, err := used.Parse(src, repeating, depth)
			want, wantErr := new(Doc).Parse(src, plain, depth)
			if got.Sum() != want.Sum() || fmt.Sprint(err) != fmt.Sprint(wantErr) {
				t.Fatalf("%s: got %x, %v; want %x, %v", src, got.Sum(), err, want.Sum(), wantErr)
			}
		}
	})
}
