package ledgertest

import (
	"testing"
	"time"

	"github.com/preface/preface/inject"
)

func TestAToolLoopKeepsItsNoteClockIncluded(t *testing.T) {
	inEveryAPI(t, basic+`turn: {extra: "At {{ now.strftime('%H:%M') }}."}`, func(w *world, c *client) {
		w.wait(0)
		last := c.with("Extra", "BRIEF").at(1).say("hi", answer{call: true})
		w.wait(5 * time.Minute)
		last = c.at(2).result(answer{call: true}).extends(last)
		c.with("Extra", "").at(3).result().extends(last).hasIn(0, "BRIEF").hasIn(0, "10:01")
	})
}

func TestAToolLoopThatBeganWithNoNoteGetsNone(t *testing.T) {
	inEveryAPI(t, basic, func(w *world, c *client) {
		c.say("hi")
		last := c.say("more", answer{call: true})
		w.restart()
		c.at(1).result().extends(last).lacks("10:01")
	})
}

func TestOnlyAChangedExtraReplacesAToolLoopsNote(t *testing.T) {
	inEveryAPI(t, basic, func(_ *world, c *client) {
		c.with("Extra", "BRIEF").at(1).say("hi", answer{call: true})
		changed := c.with("Extra", "LONG").at(2).result(answer{call: true}).
			breaks("request_values", c.place(0)).hasIn(0, "LONG").hasIn(0, "10:01").lacks("BRIEF")
		c.with("Extra", "").result(answer{call: true}).extends(changed)
		undone := c.fork()
		undone.history = undone.history[:3]
		undone.send().breaks("request_values", c.place(0)).hasIn(0, "BRIEF")
		c.system += "\n<turn>MOVED</turn>"
		c.result().breaks("request_values", c.place(0)).hasIn(0, "MOVED").hasIn(0, "LONG")
	})
}

func TestExpiringPiecesAreGoneOnceTheNextUserTurnStarts(t *testing.T) {
	const yaml = basic + `turn: {extra: CONFIGURED, move: [{match: 'DATA-\d', as: data}, {match: 'FACT-\d', as: fact}]}`
	inEveryAPI(t, yaml, func(_ *world, c *client) {
		c.system = "CLIENT-RULES\nDATA-1\nFACT-1\n<turn>MOVED</turn>"
		c.with("Extra", "BRIEF").at(1).say("hi").has("CONFIGURED", "DATA-1", "FACT-1", "MOVED", "BRIEF")
		c.system = "CLIENT-RULES\nFACT-2"
		second := c.with("Extra", "").at(2).say("more", answer{call: true}).breaks("expired_extra", c.place(0)).
			lacks("DATA-1", "MOVED", "BRIEF").hasIn(0, "FACT-1").hasIn(0, "10:01").hasIn(2, "CONFIGURED")
		c.result().extends(second)
	})
}

func TestKeepAutoKeepsAnExtraThatReasoningIsBoundTo(t *testing.T) {
	inAPIs(t, signing, basic, func(_ *world, c *client) {
		first := c.with("Extra", "BRIEF").say("hi", answer{signed: true})
		c.with("Extra", "").say("more").extends(first)
		// Later turns rest on it now, so it stays even without the reasoning.
		c.history[1].signature = ""
		c.say("again").hasIn(0, "BRIEF")
	})
}

func TestAnExpiredExtraDoesNotComeBackWithLaterReasoning(t *testing.T) {
	inAPIs(t, signing, basic, func(_ *world, c *client) {
		c.with("Extra", "BRIEF").say("hi")
		second := c.with("Extra", "").say("more", answer{signed: true}).lacks("BRIEF")
		c.say("again").extends(second)
		c.history[2].text = "edited"
		if x := c.say("on").lacks("BRIEF"); x.prefix() != "break; cause=client_history; at="+c.place(2) {
			c.w.t.Errorf("after an edit: %s", x.prefix())
		}
	})
}

func TestKeepAutoKeepsAnExtraInsideTheOnlyCacheEntry(t *testing.T) {
	inAPIs(t, signing[:3], basic, func(_ *world, c *client) {
		if c.model = "gpt-5.6"; c.api == inject.Anthropic {
			c.fields["cache_control"] = object{"type": "ephemeral"}
		}
		first := c.with("Extra", "BRIEF").say("hi")
		c.with("Extra", "").say("more").extends(first)
	})
}

func TestAnExtraAfterTheClientsBreakpointExpires(t *testing.T) {
	inAPIs(t, anthropicOnly, basic, func(w *world, c *client) {
		c.marks = true
		c.with("Extra", "BRIEF").say("hi")
		x := c.with("Extra", "").say("more").breaks("expired_extra", "messages[0]")
		if x.cachedMessages() != 1 {
			w.t.Errorf("%d messages were cached, want the first", x.cachedMessages())
		}
		c.with("Extra", "IN-LOOP").say("look", answer{call: true})
		// After a long loop, the provider would not find that breakpoint's entry again.
		for range 10 {
			c.result(answer{call: true})
		}
		last := c.result()
		c.with("Extra", "").say("more").extends(last)
	})
}

func TestKeepAlwaysKeepsEveryExtra(t *testing.T) {
	inEveryAPI(t, basic+"turn: {keep: always}", func(_ *world, c *client) {
		first := c.with("Extra", "BRIEF").say("hi")
		c.with("Extra", "LONG").say("more").extends(first).hasIn(0, "BRIEF").hasIn(2, "LONG")
	})
}

func TestKeepNeverDropsAnExtraWhateverFollows(t *testing.T) {
	inEveryAPI(t, basic+"turn: {keep: never}", func(_ *world, c *client) {
		c.model = "gpt-5.6"
		c.with("Extra", "BRIEF").say("hi", answer{signed: true})
		c.with("Extra", "").say("more").breaks("expired_extra", c.place(0)).lacks("BRIEF")
	})
}

const newTask = "[Task, replacing earlier ones] "

func TestAChangedTaskIsToldOnceInANote(t *testing.T) {
	inEveryAPI(t, basic, func(_ *world, c *client) {
		last := c.with("Task", "FIRST").say("one", answer{call: true}).hasIn(-1, "FIRST")
		last = c.with("Task", "SECOND").result().extends(last).lacks("SECOND")
		last = c.say("two").extends(last).has(newTask + "SECOND")
		last = c.say("three").extends(last).has("SECOND")
		last = c.with("Task", "").say("four").extends(last).has(newTask + "There is no task any more.")
		last = c.say("five").extends(last).has("There is no task")
		c.with("Task", "FIRST").say("six").extends(last).has(newTask + "FIRST")
	})
}

func TestAnAbsentTaskMeansTheConfiguredOne(t *testing.T) {
	inEveryAPI(t, basic+"  task: CONFIGURED", func(_ *world, c *client) {
		first := c.with("Task", "ASKED").say("one").lacks("CONFIGURED")
		c.with("Task", "").say("two").extends(first).hasIn(2, newTask+"CONFIGURED")
	})
}

func TestATaskInTheUserMessageStaysThere(t *testing.T) {
	inEveryAPI(t, basic+"  task_in: user", func(w *world, c *client) {
		last := c.with("Task", "FIRST").at(1).say("one").hasIn(0, "FIRST")
		if other := c.fork().with("Task", "OTHER").regenerate(); other.system != last.system {
			w.t.Error("the system prompt depends on the task")
		}
		c.parts = true
		last = c.say("two").extends(last)
		c.with("Task", "SECOND").say("three").extends(last).hasIn(0, "FIRST").hasIn(4, "SECOND")
	})
}

func TestWithNoUserMessageAChangedTaskIsToldEachTime(t *testing.T) {
	inEveryAPI(t, basic, func(_ *world, c *client) {
		c.history = []message{{role: "assistant", text: "Looking.", call: "c1"}}
		c.result(answer{call: true})
		told := c.with("Task", "SECOND").result(answer{call: true}).has("SECOND")
		c.result().extends(told)
	})
}

func TestChangedVarsOrSummaryRepinAtOnce(t *testing.T) {
	inEveryAPI(t, basic, func(w *world, c *client) {
		w.write("system.j2", "{{ role }}\n{{ plan }} plan\n{{ session_summary }}")
		w.reload(basic + "  template: system.j2")
		c.at(1).say("one").has("free plan")
		last := c.with("Var-plan", "gold").say("two").breaks("request_values", "system").has("gold plan")
		c.say("three").extends(last)
		last = c.with("Summary", "SO-FAR").say("four").breaks("request_values", "system").has("SO-FAR")
		c.say("five").extends(last)
		c.with("Var-plan", "").say("six").breaks("request_values", "system").has("free plan", "SO-FAR")
	})
}

func TestAChangedVarThatThePromptDoesNotPrintIsNoBreak(t *testing.T) {
	inEveryAPI(t, basic, func(_ *world, c *client) {
		first := c.say("one")
		c.with("Var-plan", "gold").say("two").extends(first)
	})
}

func TestPassagesThatChangeInAToolLoopReachTheModel(t *testing.T) {
	inEveryAPI(t, basic+"\nturn: {move: [{after: 'Passages:', as: data}]}", func(_ *world, c *client) {
		base := c.system
		c.system = base + "\nPassages: FIRST"
		first := c.say("hi", answer{call: true})
		c.result(answer{call: true}).extends(first)
		c.system = base + "\nPassages: SECOND"
		c.result().breaks("request_values", c.place(0)).hasIn(0, "SECOND").lacks("FIRST")
	})
}
