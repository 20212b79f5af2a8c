package ledgertest

import (
	"net/http"
	"testing"

	"github.com/preface/preface/inject"
)

var hello = answer{text: "Hello."}

func TestAnEntryBelongsToItsTenantRouteUserConversationAndKey(t *testing.T) {
	const yaml = basic + `clients: [{token_env: TOKEN_A, tenant: a}, {token_env: TOKEN_A2, tenant: a}, {token_env: TOKEN_B, tenant: b}]
routes: [{name: second, match: {prefix: /second}}]`
	key := func(c *client, token string) { c.header.Set("Authorization", "Bearer "+token) }
	inEveryAPI(t, yaml, func(w *world, c *client) {
		key(c, "TOKEN_A")
		for _, become := range []struct {
			user, conversation string
			other              func(*client)
		}{
			{"ann", "", func(c *client) { key(c, "TOKEN_B") }},
			{"ann", "", func(c *client) { c.prefix = "/second" }},
			{"ann", "", func(c *client) { c.with("User", "bob") }},
			{"ann", "", func(c *client) { c.with("User", "") }},
			{"ann", "one", func(c *client) { c.with("User", "bob") }},
			{"", "one", func(c *client) { c.with("Conversation", "two") }},
			{"", "", func(c *client) { key(c, "TOKEN_A2") }},
		} {
			owner := c.fork().with("User", become.user).with("Conversation", become.conversation).with("Task", "SECRET").at(1)
			first := owner.say(w.unique("opening")).is("new")
			other := owner.fork().with("Task", "").at(2)
			become.other(other)
			other.say("more").misses().lacks("SECRET", "10:01")
			owner.say("more").extends(first)
		}
	})
}

func TestANamedCallerMayChangeItsKey(t *testing.T) {
	inEveryAPI(t, basic, func(_ *world, c *client) {
		for _, id := range []string{"User", "Conversation"} {
			c := c.fork().with(id, "one")
			first := c.at(1).say("hi")
			c.header.Set("Authorization", "Bearer rotated")
			c.at(2).say("more").extends(first)
		}
	})
}

func TestAnOpeningARetryAndARegenerationRenderAfresh(t *testing.T) {
	inEveryAPI(t, basic, func(_ *world, c *client) {
		c.fork().with("Task", "SECRET").at(1).say("hi")
		first := c.at(2).say("hi").is("new").lacks("SECRET", "10:01")
		c.at(3).say("more", answer{refusal: "try again"})
		c.at(4).send().extends(first).has("10:02", "10:04").lacks("10:03")
		again := c.at(5).regenerate().breaks("request_values", c.place(2)).has("10:02", "10:05").lacks("10:04")
		c.regenerate().extends(again)
		c.at(6).say("and more").extends(again)
	})
}

func TestEachBranchKeepsItsOwnNotes(t *testing.T) {
	inEveryAPI(t, basic, func(_ *world, c *client) {
		c.at(1).say("hi")
		left := c.at(2).say("more")
		regenerated, edited := c.fork(), c.fork()
		middle := regenerated.at(3).regenerate()
		edited.history = edited.history[:2]
		right := edited.at(4).say("other").breaks("client_history", c.place(2))
		edited.regenerate().extends(right)

		c.at(5).say("on").extends(left)
		regenerated.at(5).say("on").extends(middle)
		edited.at(5).say("on").extends(right)
	})
}

func TestStrangersWithOneKeyOpeningAndReplyBothMiss(t *testing.T) {
	inEveryAPI(t, basic+"turn: {keep: always}", func(w *world, c *client) {
		for _, control := range []string{"Task", "Extra", "Summary", "Var-plan"} {
			for _, bobs := range []string{"OF-BOB", ""} {
				ann, bob := c.fork().with(control, "OF-ANN"), c.fork().with(control, bobs)
				opening := w.unique("hi")
				ann.say(opening, hello)
				bob.say(opening, hello)
				ann.fork().regenerate(hello) // a repeat does not win the entry back
				again := bob.say("I am Bob").misses().lacks("OF-ANN")
				ann.say("I am Ann").misses().lacks("OF-BOB")
				bob.say("more").extends(again)
			}
		}
	})
}

func TestAStrangerWhoseTurnAddedNothingGetsNoOtherNote(t *testing.T) {
	inEveryAPI(t, basic+"turn: {keep: always}", func(w *world, c *client) {
		for _, annFirst := range []bool{true, false} {
			ann := c.fork()
			ann.say(w.unique("hi"))
			bob := ann.fork()
			order := map[bool][]*client{true: {ann, bob}, false: {bob, ann}}[annFirst]
			ann.with("Extra", "OF-ANN")
			order[0].say("more", hello)
			w.restart()
			order[1].say("more", hello)
			w.crash()
			bob.say("I am Bob").lacks("OF-ANN")
		}
	})
}

func TestAStrangerWhoseEntryTheStoreRefusedGetsNoOther(t *testing.T) {
	inEveryAPI(t, basic, func(w *world, c *client) {
		for _, annFirst := range []bool{true, false} {
			ann, bob, opening := c.fork().with("Task", "OF-ANN"), c.fork(), w.unique("hi")
			for _, caller := range map[bool][]*client{true: {ann, bob}, false: {bob, ann}}[annFirst] {
				w.store.down.Store(caller == bob)
				caller.say(opening, hello)
			}
			w.store.down.Store(false)
			bob.say("I am Bob").misses().lacks("OF-ANN")
		}
	})
}

func TestTheLaterEntryWinsIfOnlyClocksDiffer(t *testing.T) {
	inEveryAPI(t, basic, func(_ *world, c *client) {
		c.fork().at(1).say("hi", hello)
		later := c.at(2).say("hi", hello)
		c.at(3).say("more").extends(later).lacks("10:01")
	})
}

func TestTheLaterEntryWinsForANamedCaller(t *testing.T) {
	inEveryAPI(t, basic, func(_ *world, c *client) {
		for _, id := range []string{"User", "Conversation"} {
			c := c.fork().with(id, "one")
			c.fork().with("Task", "EARLIER").say("hi", hello)
			later := c.with("Task", "LATER").say("hi", hello)
			c.say("more").extends(later).has("LATER").lacks("EARLIER")
		}
	})
}

func TestAMissPinsAfreshAndTheNextTurnIsStable(t *testing.T) {
	inEveryAPI(t, basic, func(w *world, c *client) {
		c.at(1).say("one")
		c.at(2).say("two")
		w.reload(revised)
		c.history = c.history[2:]
		missed := c.at(3).say("three").misses().has("ROLE-TWO", "10:03")
		c.at(4).say("four").extends(missed)
	})
}

func TestAMissReusesTheConversationsLatestPin(t *testing.T) {
	inEveryAPI(t, basic, func(w *world, c *client) {
		first := c.with("Conversation", "one").with("Task", "FIRST-TASK").say("one")
		c.with("Task", "NEXT-TASK").say("two")
		c.say("three")
		w.reload(revised)
		c.history = c.history[4:]

		guesser := c.fork().with("Task", "")
		guesser.header.Set("Authorization", "Bearer another")
		guesser.say("four").misses().lacks("FIRST-TASK", "NEXT-TASK")

		missed := c.say("four").misses().hasIn(2, "NEXT-TASK")
		if missed.system != first.system {
			w.t.Fatalf("the system prompt changed to %s", missed.system)
		}
		c.say("five").extends(missed)
	})
}

func TestAFailingStoreCostsTheCacheAndNotThePrompt(t *testing.T) {
	inEveryAPI(t, basic, func(w *world, c *client) {
		c.at(1).say("one")
		w.store.down.Store(true)
		c.at(2).say("two").misses().has("ROLE-ONE", "10:02")
		if w.metric("store_errors_total") == 0 {
			w.t.Error("the failure was not counted")
		}
		w.store.down.Store(false)
		back := c.at(3).say("three").has("10:01", "10:03")
		c.at(4).say("four").extends(back)
	})
}

func TestCountingIsRewrittenAndRecordsNothing(t *testing.T) {
	paths := map[*inject.API]string{
		inject.Responses: "/v1/responses/input_tokens", inject.Anthropic: "/v1/messages/count_tokens", inject.Gemini: "/v1beta/models/model-a:countTokens",
	}
	inAPIs(t, signing[1:], basic, func(w *world, c *client) {
		first := c.at(1).say("one")
		puts, sent := w.store.puts.Load(), w.metric("prefix_bytes_total")
		counter := c.fork().with("Task", "ONLY-COUNTED").at(2)
		counter.history = append(counter.history, message{role: "user", text: "a draft"})
		counter.post(paths[c.api], hello).is("").has("ROLE-ONE", "10:01", "10:02", "ONLY-COUNTED")
		if w.store.puts.Load() != puts || w.metric("prefix_bytes_total") != sent {
			w.t.Error("counting was recorded")
		}
		c.at(3).say("two").extends(first).lacks("ONLY-COUNTED")
	})
}

func TestATurnThatAddsNothingCostsNoWrite(t *testing.T) {
	inEveryAPI(t, basic, func(w *world, c *client) {
		if c.api == inject.Responses {
			c.fields["store"] = false
		}
		c.with("Conversation", "one")
		last := c.at(1).say("one", answer{call: true})
		puts := w.store.puts.Load()
		last = c.at(2).result().extends(last)
		c.system = "CLIENT-RULES"
		last = c.say("two", answer{call: true}).extends(last)
		c.result().extends(last)
		if x := c.at(3).say("three", answer{refusal: "no"}); x.status != http.StatusBadRequest {
			w.t.Fatal(x.status)
		}
		if got := w.store.puts.Load() - puts; got != 0 || puts == 0 {
			w.t.Errorf("%d writes for the opening, and %d after it", puts, got)
		}
	})
}
