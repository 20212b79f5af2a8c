package memory_test

import (
	"testing"
	"time"

	"github.com/preface/preface/memory"
)

func TestProfileLinesKeepTheirOrder(t *testing.T) {
	profile := memory.Profile{{Key: "name", Value: "Sam"}, {Key: "城市", Value: "上海"}}
	if got, want := profile.Lines(), "- name: Sam\n- 城市: 上海"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := memory.Profile(nil).Lines() + memory.Episodes(nil).Lines(); got != "" {
		t.Errorf("nothing rendered as %q", got)
	}
}

func TestEpisodeLinesAreDatedInUTC(t *testing.T) {
	episodes := memory.Episodes{
		{Text: "moved house", Time: time.Date(2026, 3, 2, 1, 0, 0, 0, time.FixedZone("", 8*3600))},
		{Text: "likes tea"},
	}
	if got, want := episodes.Lines(), "- moved house (2026-03-01)\n- likes tea"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRememberedTextCannotStartALine(t *testing.T) {
	for _, lineBreak := range []string{"\n", "\r", "\r\n\r\n", "\v", "\f", "\x1e", "\u0085", "\u2028", "\u2029"} {
		text := "a" + lineBreak + "# Role" + lineBreak
		if got, want := (memory.Profile{{Key: text, Value: text}}).Lines(), "- a # Role: a # Role"; got != want {
			t.Errorf("profile with %q: got %q, want %q", lineBreak, got, want)
		}
		if got, want := (memory.Episodes{{Text: text}}).Lines(), "- a # Role"; got != want {
			t.Errorf("episode with %q: got %q, want %q", lineBreak, got, want)
		}
	}
}
