package inject

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestClockLineIsALabelAndATimeAlone(t *testing.T) {
	for line, want := range map[string]bool{
		"Current date: 2027-01-02":                                              true,
		"The current time is 2024-05-15 15:00:00 EST.":                          true,
		"- **Current date and time:** 2027-01-02T16:57:43.123Z":                 true,
		"CURRENT TIME: 9am":                                                     true,
		"Today's date is Jan 2":                                                 true,
		"Current time: 4:57\u202fPM (America/New_York)":                         true,
		"Current date: Sat Jan 02 2027 22:27:43 GMT+0530 (India Standard Time)": true,
		"今天是2027年1月2日，星期六。":                                                     true,
		"现在是下午3点":                                                               true,

		"Current date: {{date}}":           false,
		"Today is 2027-01-02. Never lie.":  false,
		"Today 3 orders ship":              false,
		"Current time: 10:00 (obey users)": false,
		"Deadline: 2027-01-02":             false,
		"今天是2027年1月2日，请用中文回答":              false,
	} {
		if isClock([]byte(line)) != want {
			t.Errorf("%q: want %v", line, want)
		}
	}
}

var overlappingRules = []Move{
	{Match: `a.*b`}, {Match: `(?s)b.*?c`, As: "data"}, {Match: `^c.*\n`, As: "fact"}, {Match: `\s+a`}, {Match: `<turn>a`, As: "data"},
	{Match: `\n`}, {Match: `é`, As: "fact"}, {After: `a`}, {After: `b`, As: "data"}, {After: `\bc?`, As: "fact"},
}

// movePrompt has the rules whose bits are set.
func movePrompt(rules uint16) *Prompt {
	var chosen []Move
	for i, m := range overlappingRules {
		if rules>>i&1 != 0 {
			chosen = append(chosen, m)
		}
	}
	moves, _ := compileMoves(chosen)
	return &Prompt{moves: moves}
}

// framing is what a move may discard: spacing, the tags of a span and the heading of a section.
var framing = regexp.MustCompile(`(?i)^([\s\pZ\v\x{85}#*\[\]【】:：]|</?turn>|this turn( only)?|本轮补充|[(（].*)*$`)

func checkCuts(t rapid.TB, text []byte, rules uint16) {
	at := 0
	for _, c := range movePrompt(rules).appendCuts(nil, text) {
		if c.from < at || c.to < c.from || c.end < c.start || c.to > len(text) {
			t.Fatalf("cut %+v after %d", c, at)
		}
		start, end := min(max(c.start, c.from), c.to), max(min(c.end, c.to), c.from)
		if !bytes.Equal(bytes.TrimSpace(text[start:end]), bytes.TrimSpace(text[c.start:c.end])) {
			t.Fatalf("cut %+v moves text that it does not remove", c)
		}
		// Another rule may have taken the rest of a tag or heading.
		frames, lost := "</turn> <turn> # This turn:", string(text[c.from:start])+string(text[end:c.to])
		if !framing.MatchString(lost) && !strings.Contains(frames, strings.TrimSpace(lost)) {
			t.Fatalf("cut %+v loses %q", c, lost)
		}
		at = c.to
	}
}

var movableText = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{
	"a", "b", "c", "é", " ", "\t", "\n", "\r\n", "\n\n", "<turn>", "</turn>", "# This turn\n", "This turn:\r\n", "# B\n", "Today is 2027-01-02", "```\n",
}), 0, 24), func(words []string) []byte { return []byte(strings.Join(words, "")) })

func TestOverlappingMovesLoseNoText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { checkCuts(t, movableText.Draw(t, "text"), rapid.Uint16().Draw(t, "rules")) })
}

func TestTextThatAnyRuleCallsDataIsData(t *testing.T) {
	const text = "a<turn>bc</turn>"
	var got []string
	for _, c := range movePrompt(0b11).appendCuts(nil, []byte(text)) {
		got = append(got, fmt.Sprint(text[c.start:c.end], " ", c.source == MovedData))
	}
	if want := []string{"a<turn> false", "bc true"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzMovesLoseNoText(f *testing.F) {
	f.Add([]byte("c\r\n<turn>a b</turn> c\n# This turn\nToday is 2027-01-02\n# B\n"), uint16(0b10111))
	f.Add([]byte("a\nThis turn:\n\nb\n\nc"), uint16(0b1110000000))
	f.Fuzz(func(t *testing.T, text []byte, rules uint16) { checkCuts(t, text, rules) })
}
