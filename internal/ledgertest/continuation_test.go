package ledgertest

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

// resume makes the client's next request continue its last reply by id.
func (c *client) resume() *client {
	id := c.history[len(c.history)-1].id
	if c.held = len(c.history); c.fields["thread"] != nil {
		c.fields["thread"] = object{"type": "continue", "previous_message_id": id}
	} else if c.fields["conversation"] == nil {
		c.fields["previous_response_id"] = id
	}
	return c
}

// newThread makes the client send its whole history in a new thread.
func (c *client) newThread() *client {
	c.held, c.fields["thread"] = 0, object{"type": "create"}
	return c
}

func TestAContinuedResponseHasThePromptExactlyOnce(t *testing.T) {
	inAPIs(t, responsesOnly, basic, func(w *world, c *client) {
		for _, model := range []string{"gpt-5", "gpt-6.2"} {
			for _, system := range []string{"instructions", "developer item", "both", "none"} {
				for _, named := range []bool{false, true} {
					w.t.Log(model, system, named)
					w.reload(basic)
					c := c.fork().with("Task", "FIRST")
					if c.model, c.developer = model, system == "developer item" || system == "both"; system == "none" {
						c.system = ""
					} else if system == "both" {
						c.fields["instructions"] = "EACH-TIME"
					}
					if named {
						c.fields["conversation"] = w.unique("conv")
					}
					c.say("one").is("new").has("ROLE-ONE", "FIRST")
					if c.developer {
						c.system = "" // the provider holds it
					}
					w.reload(revised)
					x := c.resume().with("Task", "SECOND").say("two", answer{call: true}).is("stable").has("ROLE-ONE", "FIRST", "SECOND")
					w.restart()
					c.resume().result().extends(x).has("ROLE-ONE", "FIRST", "SECOND")
					x = c.resume().say("three").is("stable").has("ROLE-ONE", "FIRST", "SECOND").lacks("ROLE-TWO")
					if system != "none" && !strings.Contains(x.text(), "CLIENT-RULES") {
						w.t.Error("the client's own text is lost")
					}
				}
			}
		}
	})
}

func TestAContinuationOfAnUnknownResponseGetsThePrompt(t *testing.T) {
	inAPIs(t, responsesOnly, basic+"bypass: [{header: {X-Direct: '1'}}]", func(_ *world, c *client) {
		c.header.Set("X-Direct", "1")
		c.say("one").lacks("ROLE-ONE")
		c.header.Del("X-Direct")
		second := c.resume().at(2).say("two").misses().has("ROLE-ONE")
		c.resume().at(3).say("three").extends(second).has("ROLE-ONE", "10:02", "10:03")
	})
}

func TestAContinuationGetsNoOtherCallersPin(t *testing.T) {
	inAPIs(t, responsesOnly, basic, func(_ *world, c *client) {
		c.with("User", "ann").with("Task", "OF-ANN").say("one")
		c.resume().with("User", "bob").with("Task", "").say("two").misses().lacks("OF-ANN")
	})
}

func TestAnUrgentPromptReachesAContinuedResponse(t *testing.T) {
	inAPIs(t, responsesOnly, basic, func(w *world, c *client) {
		for _, c.model = range []string{"gpt-5", "gpt-6.2"} {
			w.reload(basic)
			c := c.fork()
			c.say("one")
			w.reload(revised + "  rollout: immediate")
			second := c.resume().say("two").breaks("prompt_version", "system").has("ROLE-TWO")
			c.resume().say("three").extends(second).has("ROLE-TWO")
		}
	})
}

func TestAContinuationDoesNotRollOutWhenIdle(t *testing.T) {
	inAPIs(t, responsesOnly, basic, func(w *world, c *client) {
		first := c.say("one", answer{signed: true})
		w.reload(revised)
		w.wait(2 * time.Hour)
		c.resume().say("two").extends(first)
	})
}

func TestRepliesSentAsItemReferencesAreKnown(t *testing.T) {
	inAPIs(t, responsesOnly, basic, func(w *world, c *client) {
		c.references = true
		last := c.at(1).say("one", answer{signed: true, call: true})
		last = c.at(2).result().extends(last)
		last = c.at(3).say("two", answer{signed: true}).extends(last)
		c.history[len(c.history)-1].signature = "" // this client leaves reasoning out
		w.crash()
		c.at(4).say("three").extends(last).has("10:01", "10:03", "10:04")
	})
}

func TestAResponseThatIsNotStoredIsFiledOnce(t *testing.T) {
	inAPIs(t, responsesOnly, basic, func(w *world, c *client) {
		c.fields["store"] = false
		c.say("one", answer{signed: true, call: true})
		if got := w.store.puts.Load(); got != 1 {
			w.t.Errorf("%d writes, want 1", got)
		}
	})
}

func (x *exchange) threadNotFound() {
	x.t.Helper()
	if x.status != http.StatusNotFound || !strings.Contains(string(x.reply), "thread_not_found") {
		x.t.Fatalf("got %d %s, want thread_not_found", x.status, x.reply)
	}
}

func TestAThreadIsContinuedAndThenReplayedAsItWas(t *testing.T) {
	inAPIs(t, anthropicOnly, basic+"  task_in: user", func(w *world, c *client) {
		c.tools = []string{"look"}
		last := c.newThread().with("Task", "FIRST").at(1).say("one", answer{signed: true})
		c.tools = nil
		last = c.resume().with("Task", "SECOND").with("Extra", "BRIEF").say("two", answer{signed: true, call: true}).extends(last)
		w.restart()
		last = c.resume().result(answer{signed: true}).extends(last).has("ROLE-ONE", "FIRST", "SECOND", "BRIEF")

		w.provider.expireThreads()
		c.resume().with("Extra", "").say("three").threadNotFound()
		c.tools = []string{"look"}
		last = c.newThread().at(2).send(answer{signed: true}).extends(last)
		c.tools = nil
		c.resume().say("four").extends(last)
	})
}

func TestAnExtraThatExpiresInAReplayedThreadIsABreak(t *testing.T) {
	inAPIs(t, anthropicOnly, basic, func(_ *world, c *client) {
		c.newThread().say("one")
		c.resume().with("Extra", "BRIEF").say("two")
		c.newThread().with("Extra", "").say("three").breaks("expired_extra", "messages[2]").lacks("BRIEF")
	})
}

func TestAThreadWithoutTheRightPromptIsNotFound(t *testing.T) {
	inAPIs(t, anthropicOnly, basic, func(w *world, c *client) {
		c.newThread().say("one")
		stranger := c.fork().resume().with("User", "bob").say("two")
		if stranger.threadNotFound(); stranger.attempts != 0 {
			w.t.Error("the provider was asked")
		}
		w.reload(revised + "  rollout: immediate")
		c.resume().say("two").threadNotFound()
		replayed := c.newThread().send().breaks("prompt_version", "system").has("ROLE-TWO")
		c.resume().say("three").extends(replayed)
	})
}
