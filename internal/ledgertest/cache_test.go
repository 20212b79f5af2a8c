package ledgertest

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/preface/preface/inject"
)

// marks checks which messages have cache markers. The system prompt is -1.
func (x *exchange) marks(messages ...int) *exchange {
	x.t.Helper()
	if got := x.breakpoints(); x.status != http.StatusOK || !slices.Equal(got, messages) {
		x.t.Fatalf("got %d with breakpoints in %v, want %v\n%s", x.status, got, messages, x.body)
	}
	return x
}

func TestCacheAutoMarksTheSharedPromptAndThenLastingHistory(t *testing.T) {
	inAPIs(t, anthropicOnly, basic, func(w *world, c *client) {
		other := c.fork()
		c.with("Task", "OF-ANN").at(1).say("one").marks(-1)
		c.at(2).say("two", answer{call: true}).marks(-1, 2)
		c.result().marks(-1, 4)
		if x := other.with("Task", "OF-BOB").say("hi"); x.cached != 1 || !strings.Contains(x.blocks[0].text, "CLIENT-RULES") {
			w.t.Errorf("another conversation read %d blocks of %s", x.cached, x.body)
		}
	})
}

func TestCacheAutoNeverMarksTextThatWillExpire(t *testing.T) {
	inAPIs(t, anthropicOnly, basic, func(_ *world, c *client) {
		c.with("Extra", "BRIEF").say("one").marks(-1)
		c.say("two", answer{call: true}).marks(-1, 1)
		c.result().marks(-1, 1, 4)
	})
}

func TestCacheAutoNeverMarksAPrefill(t *testing.T) {
	inAPIs(t, anthropicOnly, basic, func(_ *world, c *client) {
		prefilled := c.fork()
		prefilled.history = []message{{role: "user", text: "one"}, {role: "assistant", text: "Well,"}}
		prefilled.send().marks(-1)
		c.say("one")
		c.history = append(c.history, prefilled.history[:2]...)
		c.send().marks(-1, 2)
	})
}

func TestCacheAutoLeavesAStringAStringOnceThereIsThinking(t *testing.T) {
	inAPIs(t, anthropicOnly, basic, func(w *world, c *client) {
		c.say("one", answer{signed: true})
		if x := c.say("two").marks(-1, 1); !strings.Contains(string(x.body), `"content":"two"`) {
			w.t.Errorf("sent %s", x.body)
		}
	})
}

func TestCacheAutoServesAThinkingClientThatSendsOnlyStrings(t *testing.T) {
	inAPIs(t, anthropicOnly, basic, func(_ *world, c *client) {
		c.fields["thinking"] = object{"type": "adaptive"}
		c.say("one")
		c.say("two").marks(-1, 2)
	})
}

func TestCacheAutoAddsNothingToAClientsOwnMarkers(t *testing.T) {
	inAPIs(t, anthropicOnly, basic, func(w *world, c *client) {
		marker := object{"type": "ephemeral", "ttl": "1h"}
		for field, value := range map[string]any{
			"cache_control": marker,
			"tools":         []any{object{"name": "look", "cache_control": marker}},
			"system":        []any{object{"type": "text", "text": "CLIENT-RULES", "cache_control": marker}},
		} {
			c := c.fork()
			c.fields[field] = value
			c.say("one")
			if x := c.say("two").is("stable"); strings.Count(string(x.body), "cache_control") != 1 {
				w.t.Errorf("with a marker in %s, sent %s", field, x.body)
			}
		}
		first := c.say("one").marks(-1)
		c.marks = true
		c.say("two").extends(first).marks(2)
	})
}

func TestNoOtherAPIGetsBreakpointsAndNoneDoesWithCacheOff(t *testing.T) {
	inEveryAPI(t, basic, func(w *world, c *client) {
		if c.api == inject.Anthropic {
			w.reload(basic + "cache: off")
		}
		c.say("one")
		c.say("two").marks()
	})
}

func TestHistoryStaysCachedAfterAToolLoopOfAnyLength(t *testing.T) {
	t.Parallel()
	w := newWorld(t, basic)
	for steps := range 12 {
		for variant := range 8 {
			c := w.client(inject.Anthropic, false)
			c.parts, c.marks = variant&1 != 0, variant&2 != 0
			c.say("one")
			c.with("Extra", "BRIEF").say(w.unique("two"), answer{call: steps > 0})
			for left := steps - 1; left >= 0; left-- {
				c.result(answer{call: left > 0})
			}
			if variant&4 != 0 {
				c.with("Extra", "")
			}
			if x := c.at(1).say("three"); x.status != http.StatusOK || x.cachedMessages() < 2 {
				t.Errorf("%d steps, variant %d: got %d with %d messages cached", steps, variant, x.status, x.cachedMessages())
			}
		}
	}
}

// From the third request on, all before the previous user turn must come from the cache, but for one string.
func TestAConversationThatOnlyAppendsIsNeverRefusedAndStaysCached(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand) {
		settings := pick(random, "", "  task_in: user\n") + pick(random, "", "turn: {extra: 'It is {{ now }}.'}", "turn: {keep: always}")
		w := newWorld(t, basic+settings)
		c := w.client(inject.Anthropic, false)
		c.parts, c.marks, c.tools = random.IntN(2) == 0, random.IntN(4) == 0, []string{"look"}
		thinks, loops := random.IntN(3), 1+random.IntN(9)
		if thinks == 2 {
			c.fields["thinking"] = object{"type": "adaptive"}
		}
		var turns []int
		for step := range 30 {
			switch random.IntN(15) {
			case 0:
				w.restart()
			case 1:
				w.reload(strings.Replace(basic, "ONE", fmt.Sprint(step), 1) + settings)
			}
			c.at(step).stream = random.IntN(2) == 0
			a := answer{call: random.IntN(10) < loops, signed: random.IntN(2) < thinks}
			var x *exchange
			if step > 0 && c.history[len(c.history)-1].call != "" {
				x = c.result(a)
			} else {
				turns = append(turns, len(c.history))
				x = c.with("Extra", pick(random, "", w.unique("extra"))).with("Task", pick(random, "", "A", "A")).say(w.unique("question"), a)
			}
			x.took(http.StatusOK, 1, "")
			if len(turns) > 1 && step > 1 && x.cachedMessages() < turns[len(turns)-2]-1 || step > 0 && x.cached < 2 {
				t.Fatalf("step %d: %d messages cached, with user turns at %v\n%s", step, x.cachedMessages(), turns, x.body)
			}
		}
	})
}
