package main

import (
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/preface/preface/internal/services"
	"github.com/preface/preface/memory"
)

func TestAScoreIsTheMeanShareOfEvidenceAtEachDepth(t *testing.T) {
	h := history{questions: []question{{"a", []string{"1", "4", "6", "absent"}}, {"b", []string{"3"}}}}
	s, err := judge(h, func(string) ([]string, error) { return strings.Fields("1 2 3 4 5 6"), nil })
	if err != nil {
		t.Fatal(err)
	}
	for k, want := range map[int]float64{3: 62.5, 5: 75, 10: 87.5} {
		if got := s.percent(k); math.Abs(got-want) > 1e-9 {
			t.Errorf("top %d is %v, want %v", k, got, want)
		}
	}
	if s.pleasantries != len(pleasantries) || s.offTopic != len(offTopic) {
		t.Errorf("a ranker that always answers is counted as %+v", s)
	}
}

func TestTheBaselinePrefersRareWordsAndShortTexts(t *testing.T) {
	rank := plainBM25([]memory.Episode{
		{ID: "long", Text: "the cat sat on a mat"}, {ID: "short", Text: "The dog"}, {ID: "rare", Text: "a heron"}, {ID: "none", Text: "猫"},
	})
	if got, want := rank("the heron"), []string{"rare", "short", "long"}; !slices.Equal(got, want) {
		t.Errorf("ranked %v, want %v", got, want)
	}
}

func TestRecallMeetsItsTargetsThroughTheAPI(t *testing.T) {
	data := os.Getenv("PREFACE_TEST_DATA")
	if data == "" && os.Getenv("CI") != "true" {
		t.Skip("PREFACE_TEST_DATA is not set")
	}
	english, err := readLoCoMo(data)
	if err != nil {
		t.Fatal(err)
	}
	chinese, err := readMemoryBank(data)
	if err != nil {
		t.Fatal(err)
	}
	l, err := newLab(t.Context(), t.TempDir(), "", "", io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	defer l.upstream.Close()

	holds := func(t *testing.T, st store, histories []history, top5, top10 float64) score {
		t.Helper()
		scores, err := l.measure(t.Context(), st, histories)
		if err != nil {
			t.Fatal(err)
		}
		s := sum(scores)
		if s.questions == 0 || s.percent(5) < top5 || s.percent(10) < top10 {
			t.Errorf("on %d questions, recall is %.1f and %.1f, want at least %v and %v", s.questions, s.percent(5), s.percent(10), top5, top10)
		}
		return s
	}
	check := func(t *testing.T, st store) {
		if s := holds(t, st, english, 66, 74); s.pleasantries > 0 || s.offTopic*10 > len(offTopic)*len(english) {
			t.Errorf("%d pleasantries and %d off-topic questions recalled something", s.pleasantries, s.offTopic)
		}
		holds(t, st, chinese, 88, 92)
	}
	t.Run("SQLite", func(t *testing.T) { check(t, l.stores[0]) })
	t.Run("PostgreSQL", func(t *testing.T) { check(t, postgresStore(services.Postgres(t).URL)) })
	t.Run("text alone", func(t *testing.T) { holds(t, l.stores[0], shape{captions: true}.apply(english), 66, 74) })
	t.Run("the timed requests carry memory", func(t *testing.T) {
		var out strings.Builder
		if err := l.reportLatency(t.Context(), &out, english, load{[]cohort{{2, 500}}, 10}); err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(out.String(), "| SQLite, 500 |") || strings.Contains(out.String(), "| 0% |") {
			t.Errorf("no episodes in:\n%s", &out)
		}
	})
}
