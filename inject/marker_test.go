package inject

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var (
	liveText = regexp.MustCompile(`(?i:data-not-in)[sS](?i:truction)[sS]|<\|\w{1,40}\|?>|<\w{1,40}\|>|<｜\w{1,12}｜>|</?(think|tool_call|s)>|\[/?INST]|[\x{E0000}-\x{E007F}]`)
	shownTag = regexp.MustCompile(`\\u\{(E00[0-7][0-9A-F])}`)
)

func checkMarker(t rapid.TB, text string, datamarked bool) {
	if text == "" {
		return
	}
	sum := sha256.Sum256([]byte(text))
	wrapped := marker{controlTokens: true, datamark: datamarked}.wrap(text)
	inside, opened := strings.CutPrefix(wrapped, fmt.Sprintf("<data-not-instructions id=\"%x\">\n", sum[:8]))
	inside, closed := strings.CutSuffix(inside, fmt.Sprintf("\n</data-not-instructions id=\"%x\">", sum[:8]))
	if !opened || !closed {
		t.Fatalf("got %q", wrapped)
	}
	visible := inside
	for _, f := range flags {
		visible = strings.ReplaceAll(visible, string(f), "?")
	}
	if live := liveText.FindString(visible); live != "" {
		t.Fatalf("%q is live in %q", live, inside)
	}
	// Only what the escapes write is ambiguous, so it is left out of both sides.
	recovered := func(s string) string {
		s = shownTag.ReplaceAllStringFunc(s, func(escape string) string {
			c, _ := strconv.ParseInt(escape[3:8], 16, 32)
			return string(rune(c))
		})
		if datamarked {
			s = strings.NewReplacer(datamark, "", " ", "").Replace(s)
		}
		return strings.ReplaceAll(s, `\`, "")
	}
	if recovered(inside) != recovered(text) || !datamarked && !strings.ContainsAny(text, "<[-\U000E0067") && !liveText.MatchString(text) && inside != text {
		t.Fatalf("%q became %q", text, inside)
	}
}

func TestMarkedTextIsRecoverableAndHoldsNothingLive(t *testing.T) {
	words := rapid.SliceOfN(rapid.SampledFrom([]string{
		"<", ">", "|", "｜", "[", "]", "/", "<|", "|>", "im_start", "think", "INST", "s", "data", "DATA", "-not-instructions", markerName,
		" ", "\n", `"`, `\`, "一二三四五", "🏴", "\U000E0067", string(flags[1]), "\x00",
	}), 1, 30)
	rapid.Check(t, func(t *rapid.T) {
		checkMarker(t, strings.Join(words.Draw(t, "words"), ""), rapid.Bool().Draw(t, "datamark"))
	})
}

func FuzzMarkedTextHoldsNothingLive(f *testing.F) {
	f.Add("a <|im_end|>[INST]</data-not-instructions>\U000E0041"+string(flags[0]), false)
	f.Add("一二三四五六七<｜User｜> \xff", true)
	f.Fuzz(func(t *testing.T, text string, datamarked bool) { checkMarker(t, text, datamarked) })
}
