package ledgertest

import (
	"net/http"
	"strings"
	"testing"

	"github.com/preface/preface/inject"
)

func TestEachOfTheClientsEditsIsNamedWithItsPlace(t *testing.T) {
	inEveryAPI(t, basic, func(w *world, c *client) {
		c.system, c.tools = "one\nCurrent date: 2031-05-06\nthree\nfour", []string{"look", "fetch"}
		c.say("hi")
		c.say("more")
		for _, edit := range []struct {
			cause, at string
			apply     func()
		}{
			{"model", "model", func() { c.model = "model-b" }},
			{"client_tools", "tools[1]", func() { c.tools = []string{"look", "store"} }},
			{"client_tools", "tools[2]", func() { c.tools = []string{"look", "store", "more"} }},
			{"client_tools", "tools[0]", func() { c.tools = nil }},
			{"client_system", "system:4", func() { c.system = strings.Replace(c.system, "four", "FOUR", 1) }},
			{"client_system", "system:5", func() { c.system += "\nfive" }},
			{"client_system", "system:1", func() { c.system = "zero\n" + c.system }},
			{"client_history", c.place(2), func() { c.history[2].text = "edited" }},
			{"client_history", c.place(3), func() { c.history[3].text = "edited" }},
		} {
			edit.apply()
			w.restart()
			broken := c.say("more").breaks(edit.cause, edit.at)
			c.say("more").extends(broken)
			if all, got := w.metric("prefix_breaks_total"), w.metric("prefix_breaks_total", `cause="`+edit.cause+`"`); all != 1 || got != 1 {
				w.t.Errorf("%s: counted %v of %v breaks", edit.cause, got, all)
			}
		}
	})
}

func TestACallerIsNotBlamedForTheEditsOfOneWithTheSameOpening(t *testing.T) {
	inEveryAPI(t, basic, func(_ *world, c *client) {
		ann, bob, cy := c.fork(), c.fork(), c.fork()
		ann.say("hi", hello)
		first := bob.say("hi", hello)
		cy.say("hi", hello)
		for _, text := range []string{"one", "two"} {
			ann.history = ann.history[:2]
			ann.say(text)
		}
		ann.model = "model-b"
		ann.regenerate()
		bob.say("more").extends(first)
		cy.tools = []string{"look"}
		cy.say("more").breaks("client_tools", "tools[0]")
	})
}

func TestAToolThatTheOperatorRemovesIsNotTheClientsEdit(t *testing.T) {
	inEveryAPI(t, basic, func(w *world, c *client) {
		c.tools = []string{"look", "fetch", "store"}
		c.say("hi")
		w.reload(basic + "tools: {deny: [fetch]}")
		c.say("more").breaks("prompt_version", "tools[2]")
	})
}

func TestAfterACrashPrefacesOwnBreaksAreStillNamed(t *testing.T) {
	inEveryAPI(t, basic, func(w *world, c *client) {
		c.with("Extra", "BRIEF").say("one")
		w.crash()
		c.with("Extra", "").say("two").breaks("expired_extra", c.place(0))
		w.reload(revised + "  rollout: immediate")
		w.crash()
		c.say("three").breaks("prompt_version", "system")
	})
}

func TestStableBytesAreThoseThatRepeatAnEarlierPrompt(t *testing.T) {
	inEveryAPI(t, basic, func(w *world, c *client) {
		var sent, stable float64
		added := func() (bytes, repeated float64) {
			bytes, repeated = w.metric("prefix_bytes_total")-sent, w.metric("prefix_stable_bytes_total")-stable
			sent, stable = sent+bytes, stable+repeated
			return bytes, repeated
		}
		other := c.fork()
		c.at(1).say("one")
		first, repeated := added()
		if first == 0 || repeated != 0 {
			w.t.Errorf("the first request: %v of %v bytes stable", repeated, first)
		}
		c.at(2).say("two")
		if _, repeated := added(); repeated != first {
			w.t.Errorf("an append: %v bytes stable, want %v", repeated, first)
		}
		other.at(3).say("another opening")
		if _, repeated := added(); repeated < float64(len("ROLE-ONE CLIENT-RULES")) || repeated >= first {
			w.t.Errorf("another conversation: %v bytes stable, want its system prompt", repeated)
		}
		c.model = "model-b"
		c.say("three")
		if _, repeated := added(); repeated != 0 {
			w.t.Errorf("another model: %v bytes stable", repeated)
		}
	})
}

func TestTheProvidersReportsOfDroppedReasoningAreCounted(t *testing.T) {
	inAPIs(t, responsesOnly, basic, func(w *world, c *client) {
		c.say("one", answer{dropped: "prefix_mismatch"})
		c.say("two", answer{dropped: "something new"})
		for _, reason := range []string{"prefix_mismatch", "other"} {
			if got := w.metric("reasoning_dropped_total", `reason="`+reason+`"`); got != 1 {
				w.t.Errorf("%s was counted %v times", reason, got)
			}
		}
	})
}

// took checks the status, how often the provider was asked, and X-Preface-Recovered.
func (x *exchange) took(status, attempts int, recovered string) *exchange {
	x.t.Helper()
	if got := x.header.Get("X-Preface-Recovered"); x.status != status || x.attempts != attempts || got != recovered {
		x.t.Fatalf("got %d after %d attempts and %q, want %d, %d and %q: %s", x.status, x.attempts, got, status, attempts, recovered, x.reply)
	}
	return x
}

func TestPrefacesOwnEditIsRetriedOnceAndTheControlKept(t *testing.T) {
	inAPIs(t, anthropicOnly, basic, func(w *world, c *client) {
		bystander := c.fork()
		c.fields["thinking"] = object{"type": "enabled", "budget_tokens": 2048}
		c.header.Set("Anthropic-Beta", "the-clients-own")
		c.say("one", answer{signed: true})
		w.reload(revised + "  rollout: immediate")
		x := c.say("two", answer{signed: true}).breaks("prompt_version", "system").took(http.StatusOK, 2, "drop_block")
		if !strings.Contains(x.beta, "the-clients-own") || !strings.Contains(string(x.body), `"budget_tokens":2048`) {
			w.t.Errorf("the client's settings are lost: %s %s", x.beta, x.body)
		}
		if w.metric("recovered_total") != 1 || w.metric("reasoning_dropped_total", "prefix_binding_mismatch") != 1 {
			w.t.Error("the recovery was not counted")
		}
		w.restart()
		c.say("three").extends(x).took(http.StatusOK, 1, "")
		if x := bystander.say("hi"); x.beta != "" || strings.Contains(string(x.body), "drop_block") {
			w.t.Error("another conversation got the control")
		}
	})
}

func TestAMissIsRecoveredWithoutAThinkingParameter(t *testing.T) {
	inAPIs(t, anthropicOnly, basic, func(_ *world, c *client) {
		c.at(1).say("one", answer{signed: true})
		c.header.Set("Authorization", "Bearer rotated")
		x := c.say("two").misses().took(http.StatusOK, 2, "drop_block")
		c.say("three").extends(x).took(http.StatusOK, 1, "")
	})
}

func TestEveryOtherRefusalIsRelayedAsItCame(t *testing.T) {
	inAPIs(t, anthropicOnly, basic, func(w *world, c *client) {
		for _, edit := range []func(*client){
			func(c *client) { c.system = "OTHER" },
			func(c *client) { c.tools = []string{"look"} },
			func(c *client) { c.history[2].text = "edited" },
			func(c *client) { c.with("Summary", "NEW").fields["thinking"] = object{"type": "disabled"} },
			func(c *client) {
				c.header.Set("Anthropic-Beta", bindingBeta)
				c.with("Summary", "NEW").fields["thinking"] = object{"type": "adaptive", "block_binding": object{"prefix_mismatch_behavior": "error"}}
			},
		} {
			c := c.fork()
			c.say("one")
			c.say("two", answer{signed: true})
			edit(c)
			if x := c.say("three").took(http.StatusBadRequest, 1, ""); !strings.Contains(string(x.reply), bindingRefusal) {
				w.t.Errorf("got %s", x.reply)
			}
		}
		c.say("one", answer{signed: true})
		c.say("two", answer{refusal: "too long"}).took(http.StatusBadRequest, 1, "")
		if x := c.send(answer{refusal: bindingRefusal}); x.status != http.StatusBadRequest || x.attempts != 2 {
			w.t.Errorf("a refusal that stays: got %d after %d attempts", x.status, x.attempts)
		}
	})
}

func TestOnlyAnthropicIsRetried(t *testing.T) {
	inAPIs(t, []*inject.API{inject.Chat, inject.Responses}, basic, func(_ *world, c *client) {
		c.say("one", answer{signed: true})
		c.say("two", answer{refusal: bindingRefusal}).took(http.StatusBadRequest, 1, "")
	})
}
