package ledgertest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/preface/preface/inject"
)

// With these settings, the first summary is written after turn 6, and covers turns 1 to 4.
const summarising = remembering + "  summary: {model: small, keep_turns: 2}\n"

// turns plays the user turns from first to last. Each has a tool call, and all but the first must be appends.
func (c *client) turns(first, last int, a answer) (x *exchange) {
	c.w.t.Helper()
	for n := first; n <= last; n++ {
		asked := c.say(fmt.Sprintf("TURN-%d.", n), answer{call: true, signed: a.signed})
		if x != nil {
			asked.extends(x)
		}
		x = c.result(a).extends(asked)
	}
	return x
}

func (w *world) summaryEnds(result string) {
	w.t.Helper()
	w.until("a summary's "+result, func() bool { return w.metric("summaries_total", result) > 0 })
}

func TestOlderTurnsGiveWayToASummaryInBigSteps(t *testing.T) {
	inEveryAPI(t, summarising, func(w *world, c *client) {
		const key = "sk-proj-4f9aB7c2D8e1F6g3H5j0K2l4M6n8P0q2"
		w.helper.answers("GIST-ONE "+key, nil)
		w.knowAnn(c).with("Task", "FIRST-TASK").say("TURN-1. My key is " + key)
		w.setFact("city", "PORTO")
		c.with("Task", "SECOND-TASK").turns(2, 6, answer{}).has("TURN-1.")
		w.summaryEnds("success")
		w.helper.answers("GIST-TWO", nil)

		x := c.say("TURN-7.").breaks("compaction", "system").lacks("TURN-4.", "FIRST-TASK", "LISBON", key).has("TURN-5.").marked("GIST-ONE")
		x.inSystem("GIST-ONE", "SECOND-TASK", "PORTO", "ROLE-ONE", "CLIENT-RULES").hasIn(0, "TURN-5.")
		w.restart()
		c.turns(8, 10, answer{}).extends(x)
		w.summaryEnds("success")
		c.say("TURN-11.").breaks("compaction", "system").inSystem("GIST-TWO", "SECOND-TASK").lacks("GIST-ONE", "TURN-8.").hasIn(0, "TURN-9.")
		c.with("Memory", "off").say("More").lacks("GIST").has("TURN-1.")

		asked := w.helper.questions()
		if len(asked) != 2 {
			w.t.Fatalf("%d summaries were asked for", len(asked))
		}
		for i, want := range []map[string]bool{
			{"TURN-1.": true, "TURN-4.": true, "Result of look: result-": true, "TURN-5.": false, key: false, "PORTO": false, "ROLE-ONE": false},
			{"GIST-ONE": true, "TURN-5.": true, "TURN-8.": true, "TURN-4.": false, "TURN-9.": false},
		} {
			for text, wanted := range want {
				if strings.Contains(asked[i].body, text) != wanted {
					w.t.Errorf("%q in question %d is not %t: %s", text, i, wanted, asked[i].body)
				}
			}
		}
	})
}

func TestTheWholeHistoryGoesOutWhileTheSummariserFailsOrIsSlow(t *testing.T) {
	inAPIs(t, anthropicOnly, summarising, func(w *world, c *client) {
		x := c.turns(1, 6, answer{})
		w.summaryEnds("failure")
		gate := make(chan struct{})
		w.helper.answers("GIST", gate)
		w.until("another attempt", func() bool {
			x = c.regenerate().extends(x)
			c.fork().say("TURN-7.").extends(x)
			return len(w.helper.questions()) > 1
		})
		x = c.say("TURN-7.", answer{call: true}).extends(x)
		close(gate)
		w.summaryEnds("success")
		c.result().extends(x).has("TURN-1.")
		c.say("TURN-8.").breaks("compaction", "system")
	})
}

func TestASummaryBelongsToItsCallerAndItsHistory(t *testing.T) {
	inEveryAPI(t, summarising, func(w *world, c *client) {
		w.helper.answers("GIST", nil)
		c.with("User", ann.ID).with("Conversation", "one").turns(1, 6, answer{})
		w.summaryEnds("success")
		w.helper.answers("", nil)
		c.say("TURN-7.").has("GIST")

		c.fork().with("User", "bob").say("More").lacks("GIST").has("TURN-1.")
		for _, i := range []int{0, 4} {
			edited := c.fork()
			edited.history[i].text = "EDITED"
			edited.say("More").lacks("GIST").has("EDITED")
			edited.say("More").lacks("GIST").has("EDITED")
		}

		_, err := w.keeper.DeleteProfile(w.t.Context(), ann, "city")
		w.must(err)
		w.holdsNone("GIST")
		c.say("More").breaks("forgotten", "system").lacks("GIST").has("TURN-1.")
	})
}

func TestASummaryInFlightDuringADeleteIsNotKept(t *testing.T) {
	t.Parallel()
	w, gate := newWorld(t, summarising), make(chan struct{})
	w.helper.answers("GIST", gate)
	c := w.client(inject.Chat, false).with("User", ann.ID)
	c.turns(1, 6, answer{})
	w.must(w.keeper.Forget(t.Context(), ann))
	close(gate)
	w.summaryEnds("success")
	w.holdsNone("GIST")
	c.say("More").lacks("GIST").has("TURN-1.")
}

func TestNothingIsCompactedUnderSignedReasoning(t *testing.T) {
	inAPIs(t, signing, summarising, func(w *world, c *client) {
		w.helper.answers("GIST", nil)
		c.turns(1, 5, answer{})
		c.say("TURN-6.", answer{signed: true})
		w.summaryEnds("success")
		c.turns(7, 8, answer{signed: true}).lacks("GIST").has("TURN-1.")
	})
}

func TestAContinuationIsNeverCompacted(t *testing.T) {
	inAPIs(t, responsesOnly, summarising, func(w *world, c *client) {
		x := c.say("TURN-1.")
		for range 8 {
			x = c.resume().say("More").extends(x)
		}
		if asked := w.helper.questions(); asked != nil {
			w.t.Errorf("asked %+v", asked)
		}
	})
}

func TestACutNeverPartsACallFromItsResult(t *testing.T) {
	t.Parallel()
	w := newWorld(t, summarising)
	w.helper.answers("GIST", nil)
	c := w.client(inject.Chat, false)
	c.turns(1, 3, answer{})
	c.say("TURN-4.", answer{call: true})
	call := c.history[len(c.history)-1].call
	c.say("TURN-5.")
	c.history = append(c.history, message{role: "tool", text: "LATE", call: call})
	c.send()
	c.turns(6, 7, answer{})
	w.summaryEnds("success")
	c.say("TURN-8.").breaks("compaction", "system").lacks("LATE", call).hasIn(0, "TURN-6.")
}
