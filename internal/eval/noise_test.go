package eval

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// simulate runs cases, in five sections, that pass with the given chances.
func simulate(random *rand.Rand, chances []float64, repeat int) *Run {
	r := &Run{Repeat: repeat}
	for i, chance := range chances {
		c := &Result{Name: strconv.Itoa(i), Section: strconv.Itoa(i % 5)}
		for range repeat {
			if random.Float64() < chance {
				c.Passes++
			}
		}
		r.Cases = append(r.Cases, c)
	}
	return r
}

// Run with -v for the table in docs/evals.md.
func TestNoiseSeldomClosesTheGateAndADropDoes(t *testing.T) {
	const trials = 1000
	table := "| Each of 30 cases passes | Then | `--repeat 1` | `--repeat 3` | `--repeat 5` | `--repeat 10` |\n|---|---|---|---|---|---|\n"
	for _, row := range []struct {
		chance      float64
		change      string
		after       func(i int, chance float64) float64
		least, most float64 // at ten repeats
	}{
		{0.95, "nothing changes", func(_ int, p float64) float64 { return p }, 0, 0.04},
		{0.8, "nothing changes", func(_ int, p float64) float64 { return p }, 0, 0.04},
		{0.5, "nothing changes", func(_ int, p float64) float64 { return p }, 0, 0.04},
		{0.95, "one case never passes", func(i int, p float64) float64 { return p * float64(min(i, 1)) }, 0.99, 1},
		{0.8, "one case never passes", func(i int, p float64) float64 { return p * float64(min(i, 1)) }, 0.8, 1},
		{0.95, "one section of six cases falls to 50%", func(i int, p float64) float64 { return max(0.5, p*float64(min(i%5, 1))) }, 0.99, 1},
		{0.95, "every case falls to 80%", func(int, float64) float64 { return 0.8 }, 0.99, 1},
	} {
		before, after := make([]float64, 30), make([]float64, 30)
		for i := range before {
			before[i], after[i] = row.chance, row.after(i, row.chance)
		}
		table += fmt.Sprintf("| %.0f%% | %s |", 100*row.chance, row.change)
		for _, repeat := range []int{1, 3, 5, 10} {
			random, closed := rand.New(rand.NewPCG(1, 2)), 0.0
			for range trials {
				now, baseline := simulate(random, after, repeat), simulate(random, before, repeat)
				for _, name := range Compare(now, baseline).unsettled() {
					i := must(strconv.Atoi(name))
					now.Cases[i].extra = Score{simulate(random, after[i:i+1], extraRuns).Cases[0].Passes, extraRuns}
				}
				if !Compare(now, baseline).OK {
					closed++
				}
			}
			rate := closed / trials
			if repeat > 1 && rate > row.most || repeat == 10 && rate < row.least {
				t.Errorf("%v, %s, %d repeats: the gate closed in %v of trials", row.chance, row.change, repeat, rate)
			}
			table += fmt.Sprintf(" %.1f%% |", 100*rate)
		}
		table += "\n"
	}
	t.Log("\n" + table)
}

func TestTheGateTellsADropFromNoiseOnANoisyModel(t *testing.T) {
	var cases strings.Builder
	for i := range 10 {
		fmt.Fprintf(&cases, "- {name: c%d, messages: {role: user, content: ask-%d}, assert: {type: equals, value: ok}}\n", i, i)
	}
	// One call at a time, so the seed decides every reply.
	random := rand.New(rand.NewPCG(3, 4))
	url := upstream(t, func(w http.ResponseWriter, _ *http.Request, body string) {
		if random.Float64() < 0.1 || strings.Contains(body, "ask-3") && !strings.Contains(body, "The rule.") {
			say(w, "no")
		} else {
			say(w, "ok")
		}
	})
	u := setup{url: url, config: "prompt: {role: The rule.}", cases: cases.String(), Options: Options{Repeat: 3}}
	baseline, lower := u.run(t), 0
	gate := func() *Report {
		plan := must(u.ready(t).Plan(false))
		if err := plan.CompareWith("the baseline", baseline); err != nil {
			t.Fatal(err)
		}
		announced := 0
		report, _, usage, err := plan.Run(t.Context(), func(calls int, _ string) { announced += calls }, func() {})
		if err != nil || usage.Calls != announced {
			t.Fatalf("%d calls of %d: %v", usage.Calls, announced, err)
		}
		return report
	}
	for range 10 {
		c := gate()
		if lower += len(c.with(Lower)); !c.OK {
			t.Errorf("noise closed the gate: %+v", c.with(Worse)[0])
		}
	}
	if lower == 0 {
		t.Error("the model showed no noise")
	}
	u.config = "prompt: {role: Something else.}"
	if worse := gate().with(Worse); len(worse) != 1 || worse[0].Name != "c3" || worse[0].Extra != (Score{0, extraRuns}) {
		t.Errorf("the drop was missed: %v", worse)
	}
}

func TestOneCasesChanceIsFishers(t *testing.T) {
	// 9 of 10 and then 3 of 10: (C(12,2) + 8 C(12,3)) / C(20,10).
	chances, observed := atMost([]pair{{Score{9, 10}, Score{3, 10}}})
	if want := (66 + 8*220) / 184756.0; math.Abs(chances[observed]-want) > 1e-12 {
		t.Errorf("got %v, want %v", chances[observed], want)
	}
}

func TestOnlyALowerCaseIsEverWorseAndASteadyDropAlwaysIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		steady := rapid.Bool().Draw(t, "steady")
		draw := func() *Run {
			chances := rapid.SliceOfN(rapid.Float64Range(0, 1), 8, 8).Draw(t, "chances")
			for i := range chances {
				if steady {
					chances[i] = math.Round(chances[i])
				}
			}
			return simulate(random, chances, rapid.IntRange(1, 12).Draw(t, "repeat"))
		}
		for _, c := range Compare(draw(), draw()).Cases {
			if lower := c.pair().lower(); c.Status == Worse && !lower || steady && lower && c.Status != Worse {
				t.Fatalf("%+v", c.Row)
			}
		}
	})
}
