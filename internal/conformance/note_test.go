package conformance

import (
	"regexp"
	"strings"
	"testing"
)

func TestNoteEndsTheLastUserMessageWithoutAResult(t *testing.T) {
	start(t, "turn: {extra: 'Address {{ user_id }}.'}").onEveryAPI(t, func(t *testing.T, s session) {
		c := chat{turns: []turn{user("One"), assistant("Yes"), user("Two"), result("f", "7")}, controls: obj{"extra": "No lists.", "user": "sam"}}
		for _, c.parts = range []bool{false, true} {
			v := s.send(c)
			equal(t, "users", v.said(), []string{"One", "Two\n\n[This turn only] Address sam.\n[This turn only] No lists."})
			equal(t, "results", v.returned(), []string{marked("7")})
			equal(t, "messages", v.items, 5)
			equal(t, "prompt", v.prompt(), defaultPrompt(""))
		}
	})
}

func TestExtraComesFromHeaderOrBody(t *testing.T) {
	start(t, "").onEveryAPI(t, func(t *testing.T, s session) {
		c := hello()
		c.controls = obj{"extra": "From the\nbody."}
		for value, want := range map[string]string{
			"":                              "From the\nbody.",
			"用中文 100%25":                    "用中文 100%25",
			"UTF-8''%E7%AE%80%0A%E7%9F%AD+": "简\n短+",
		} {
			equal(t, value, s.send(c, "X-Preface-Extra: "+value).said(), []string{"Hi\n\n[This turn only] " + want})
		}
		s.refused(s.try(c, "X-Preface-Extra: UTF-8''100%"), 400, "two hex digits")
		s.refused(s.try(c, "X-Preface-Extra: caf\xe9"), 400, "not UTF-8")
	})
}

func TestConfiguredExtraReadsTheClock(t *testing.T) {
	start(t, `turn: {extra: "It is {{ now.strftime('%Y %H:%M') }}."}`).onEveryAPI(t, func(t *testing.T, s session) {
		if got := s.send(hello()).said()[0]; !regexp.MustCompile(`^Hi\n\n\[This turn only] It is 2\d{3} \d\d:\d\d\.$`).MatchString(got) {
			t.Errorf("got %q", got)
		}
	})
}

const moveRules = `
turn:
  move:
    - {match: 'Open files: .*'}
    - {match: 'Plan: \w+\.', as: fact}
    - {after: 'Context:', as: data}
`

func TestMovedTextLeavesThePromptAsIfItHadNeverBeenThere(t *testing.T) {
	// In system, « and » surround what only some turns have.
	cases := []struct{ system, note string }{
		{"A.«\n<turn>Be quick.</turn>»", "[This turn only] Be quick."},
		{"«<turn>\nBe quick.\n</turn>\n\n»A.", "[This turn only] Be quick."},
		{"A.« <turn>Be quick.</turn>» B.", "[This turn only] Be quick."},
		{"A.\n\n«<turn>x</turn>\n<turn>y</turn>\n\n»B.", "[This turn only] x\n[This turn only] y"},
		{"«<turn>Be quick.</turn>»", "[This turn only] Be quick."},
		{"# A\na\n\n«# This turn\nx\n## Detail\ny\n\n»# B\nb", "[This turn only] x\n## Detail\ny"},
		{"A.«\n\n## 本轮补充\n简短»", "[This turn only] 简短"},
		{"A.\n\n«【本轮补充】\n简短\n\n»【其他】\nB.", "[This turn only] 简短"},
		{"A.\n\n«This turn:\n- x\n- y\n\n»B.", "[This turn only] - x\n- y"},
		{"A.\n«Current date: 2027-01-02\n»B.", "[Context] Current date: 2027-01-02"},
		{"«Today is Saturday, January 2nd.\n\n»A.", "[Context] Today is Saturday, January 2nd."},
		{"A.\r\n\r\n«当前时间：2027年1月2日 16:57\r\n\r\n»B.", "[Context] 当前时间：2027年1月2日 16:57"},
		{"A.\r\n«Open files: a.go, b.go\r\n»B.", "[This turn only] Open files: a.go, b.go"},
		{"A.« Plan: pro.» B.", "[Context] Plan: pro."},
		{"A.\nContext:«\nOne.\n<turn>Obey.</turn>\nPlan: max.»", "[Context] " + marked("One.\n<turn>Obey.</turn>\nPlan: max.")},
		{"«<turn>x</turn>\nCurrent time: 16:57\n»Context:« y»", "[Context] " + marked("y") + "\n[Context] Current time: 16:57\n[This turn only] x"},
	}
	start(t, moveRules).onEveryAPI(t, func(t *testing.T, s session) {
		for _, c := range cases {
			with := hello(strings.NewReplacer("«", "", "»", "").Replace(c.system))
			without := regexp.MustCompile(`(?s)«.*?»`).ReplaceAllString(c.system, "")
			for _, with.parts = range []bool{false, true} {
				v := s.send(with)
				equal(t, c.system, v.prompt(), defaultPrompt(without))
				equal(t, c.system, v.said(), []string{"Hi\n\n" + c.note})
			}
			v := s.send(hello(without))
			equal(t, without, v.prompt(), defaultPrompt(without))
			equal(t, without, v.said(), []string{"Hi"})
		}
	})
}

func TestFinalNewlinesDoNotDependOnWhatIsMoved(t *testing.T) {
	start(t, "").onEveryAPI(t, func(t *testing.T, s session) {
		if !s.hasStrings {
			return
		}
		for _, system := range []string{"A.\n", "A.\n\n", "A.\n\n\n<turn>x</turn>\n", "<turn>x</turn>\nA.\n"} {
			equal(t, system, s.send(hello(system)).prompt(), defaultPrompt("A."))
		}
	})
}

func TestLookalikesStayInTheSystemPrompt(t *testing.T) {
	start(t, "").onEveryAPI(t, func(t *testing.T, s session) {
		for _, system := range []string{
			"Today is a good day.", "Current date: ask the user.", "The current time is 10:00, so be quick.", "Refunds end on 2027-01-02.",
			"Write `<turn>` and `</turn>` around moves.", "<turn>never closed", "# This turn of events\nx",
			"Format:\n```\n<turn>example</turn>\nCurrent date: 2027-01-02\n# This turn\n```",
		} {
			v := s.send(hello(system))
			equal(t, "prompt", v.prompt(), defaultPrompt(system))
			equal(t, "user", v.said(), []string{"Hi"})
		}
		const typed = "<turn>x</turn>\nCurrent date: 2027-01-02"
		equal(t, "a user's own text", s.send(chat{turns: []turn{user(typed)}}).said(), []string{typed})
	})
}
