package ledgertest

import (
	"testing"

	"github.com/preface/preface/inject"
)

func TestSpellingIsNotContent(t *testing.T) {
	inEveryAPI(t, basic, func(_ *world, c *client) {
		for _, parts := range []bool{false, true} {
			c := c.fork()
			c.parts = parts
			last := c.at(0).say("hi")
			for i, flag := range []*bool{&c.parts, &c.escapes, &c.marks, &c.parts, &c.stream, &c.marks, &c.escapes} {
				*flag = !*flag
				last = c.at(i+1).say("more", answer{call: true}).extends(last)
				last = c.result().extends(last)
			}
		}
	})
}

func TestAReplyIsKnownTrimmedOrWithoutItsReasoning(t *testing.T) {
	inEveryAPI(t, basic, func(_ *world, c *client) {
		for given, kept := range map[string]string{
			"\n one \n":                "one",
			"<think>hm</think>\n\ntwo": "two",
			"three":                    `<details type="reasoning" done="true">hm</details>` + "\nthree",
		} {
			c := c.fork()
			first := c.at(1).say("hi", answer{text: given, signed: true})
			c.history[1].text, c.history[1].signature = kept, ""
			c.at(2).say("more").extends(first)
		}
	})
}

func TestEveryChoiceCanBeContinued(t *testing.T) {
	inAPIs(t, []*inject.API{inject.Chat, inject.Gemini}, basic, func(_ *world, c *client) {
		first := c.at(1).say("hi", answer{other: "the second choice"})
		second := c.fork()
		second.history[1].text = "the second choice"
		second.at(2).say("more").extends(first)
		c.at(2).say("more").breaks("client_history", c.place(1)).hasIn(0, "10:01")
	})
}

func TestAPrefilledReplyIsKnownHoweverItComesBack(t *testing.T) {
	inEveryAPI(t, basic, func(w *world, c *client) {
		for _, kept := range [][]string{{"Well, yes."}, {"Well,", " yes."}, {" yes."}} {
			c := c.fork()
			for turn := range 2 {
				c.history = append(c.history, message{role: "user", text: w.unique("question")}, message{role: "assistant", text: "Well,"})
				prefilled := c.at(turn).send(answer{text: " yes."}).is([]string{"new", "stable"}[turn])
				c.history = c.history[:len(c.history)-2]
				for _, text := range kept {
					c.history = append(c.history, message{role: "assistant", text: text})
				}
				prefilled.messages = prefilled.messages[:len(prefilled.messages)-1]
				c.at(9).say("more").extends(prefilled)
			}
		}
	})
}

func TestAReplyThatIsContinuedKeepsItsPinAndNote(t *testing.T) {
	inEveryAPI(t, basic, func(_ *world, c *client) {
		first := c.at(1).say("hi", answer{text: "To be"})
		c.at(2).send(answer{text: " continued."}).extends(first)
		c.history = append(c.history[:1], message{role: "assistant", text: "To be continued."})
		c.at(3).say("more").extends(first)
	})
}

func TestAGreetingIsNotHistory(t *testing.T) {
	inEveryAPI(t, basic, func(_ *world, c *client) {
		c.history = []message{{role: "assistant", text: "How can I help?"}}
		first := c.at(1).say("hi").is("new")
		c.at(2).say("more").extends(first)
	})
}

func TestACutStreamIsKnownAsFarAsItGot(t *testing.T) {
	inEveryAPI(t, basic, func(_ *world, c *client) {
		c.stream = true
		first := c.at(1).say("hi", answer{cut: true})
		c.at(2).say("more", answer{text: "Half of it", cut: true}).extends(first)
		c.history[3].text = "Half"
		c.at(3).say("go on").breaks("ledger_miss", c.place(2)).has("10:01", "10:03")
	})
}
