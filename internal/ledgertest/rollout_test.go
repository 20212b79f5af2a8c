package ledgertest

import (
	"os"
	"testing"
	"time"
)

func TestRolloutNewLeavesRunningConversationsAlone(t *testing.T) {
	inEveryAPI(t, basic, func(w *world, c *client) {
		fresh := c.fork()
		first := c.say("one")
		w.reload(revised + "  rollout: new")
		w.wait(48 * time.Hour)
		c.say("two").extends(first)
		fresh.say("hi").is("new").has("ROLE-TWO")
	})
}

func TestRolloutIdleWaitsForAnIdleHour(t *testing.T) {
	inEveryAPI(t, basic, func(w *world, c *client) {
		last := c.say("one")
		w.reload(revised)
		for range 3 {
			w.wait(59 * time.Minute)
			last = c.say("more").extends(last)
			w.restart()
		}
		w.wait(time.Hour)
		last = c.say("back").breaks("prompt_version", "system").has("ROLE-TWO")
		last = c.regenerate().extends(last)
		c.say("more").extends(last)
	})
}

func TestRolloutIdleSparesBoundReasoning(t *testing.T) {
	inAPIs(t, signing, basic, func(w *world, c *client) {
		first := c.say("one", answer{signed: true})
		w.reload(revised)
		w.wait(48 * time.Hour)
		c.say("two").extends(first)
	})
}

func TestRolloutImmediateChangesThePromptAtOnceAndKeepsTheNotes(t *testing.T) {
	inEveryAPI(t, basic, func(w *world, c *client) {
		first := c.at(1).say("one", answer{call: true})
		w.reload(revised + "  rollout: immediate")
		last := c.result().breaks("prompt_version", "system").has("ROLE-TWO", "10:01")
		if last.header.Get("X-Preface-Prompt") == first.header.Get("X-Preface-Prompt") {
			w.t.Error("X-Preface-Prompt did not change")
		}
		c.at(2).say("two").extends(last)
	})
}

func TestAPinnedVersionOutlivesItsFileAndTheProcess(t *testing.T) {
	inEveryAPI(t, basic, func(w *world, c *client) {
		included := w.write("part.j2", "OLD-PART")
		template := w.write("old.j2", `{{ role }} {% include "part.j2" %}`)
		w.reload(basic + "  template: old.j2\nturn: {move: [{match: 'Open: .*', as: fact}]}")
		c.system += "\nOpen: a.txt"
		first := c.say("one").has("OLD-PART")
		w.must(os.Remove(included))
		w.must(os.Remove(template))
		last := first
		for _, event := range []func(){func() { w.reload(revised) }, w.restart, w.crash} {
			event()
			last = c.say("more").extends(last)
			if got, want := last.header.Get("X-Preface-Prompt"), first.header.Get("X-Preface-Prompt"); got != want {
				w.t.Errorf("X-Preface-Prompt is %s, want %s", got, want)
			}
		}
	})
}

func TestALostVersionGivesWayToTheCurrentOne(t *testing.T) {
	inEveryAPI(t, basic, func(w *world, c *client) {
		c.at(1).say("one")
		w.reload(revised)
		w.store.forgetful.Store(true)
		last := c.at(2).say("two").breaks("ledger_miss", "system").has("ROLE-TWO", "10:01")
		c.say("three").extends(last)
	})
}

func TestEntriesExpireAfterThirtyIdleDays(t *testing.T) {
	const day = 24 * time.Hour
	inEveryAPI(t, basic, func(w *world, c *client) {
		last := c.at(1).say("one")
		for range 2 {
			w.wait(29 * day)
			last = c.at(2).say("more").extends(last)
		}
		w.wait(32 * day)
		c.at(3).say("back").misses().lacks("10:01", "10:02")
	})
}

func TestACommonOpeningIsStillKnownAfterThePromptChanges(t *testing.T) {
	inEveryAPI(t, basic, func(w *world, c *client) {
		c.fork().at(1).say("hi", hello)
		w.reload(revised)
		opening := c.at(2).say("hi", hello).has("ROLE-TWO")
		c.at(3).say("more").extends(opening)
	})
}
