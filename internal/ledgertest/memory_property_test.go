package ledgertest

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/preface/preface/inject"
	"github.com/preface/preface/memory"
)

// A client that only appends, while its user's memory changes and its history is
// summarised, breaks its prefix only for a delete or a compaction, and is told so.
func TestMemoryBreaksThePrefixOnlyToForgetOrCompact(t *testing.T) {
	t.Parallel()
	topics := []string{"kayak", "violin", "garden", "dentist", "camera"}
	for seed := range uint64(15) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, ctx := rand.New(rand.NewPCG(seed, 0)), t.Context()
			w := newWorld(t, summarising+"  capture: all\n")
			w.helper.answers("GIST", nil)
			c := w.client(inject.APIs[seed%5], seed%2 == 0).with("User", ann.ID)
			if c.parts = seed%3 == 0; c.api == inject.Responses && seed > 5 {
				c.developer, c.model = true, "gpt-6.2"
			}
			held, gone := map[string][]string{}, []string(nil)
			last := c.say("Hello")
			for range 40 {
				topic, text := topics[random.IntN(len(topics))], w.unique("KNOWN")
				switch random.IntN(8) {
				case 0, 1:
					w.setFact(topic, text)
					held[topic] = append(held[topic], text)
				case 2, 3:
					_, err := w.keeper.AddEpisodes(ctx, ann, []memory.Episode{{ID: topic, Text: topic + " " + text}})
					w.must(err)
					held[topic] = append(held[topic], text)
				case 4:
					_, err := w.keeper.DeleteProfile(ctx, ann, topic)
					w.must(err)
					_, err = w.keeper.DeleteEpisode(ctx, ann, topic)
					w.must(err)
					gone, held[topic] = append(gone, held[topic]...), nil
				}
				var x *exchange
				if a := (answer{call: random.IntN(3) == 0}); c.history[len(c.history)-1].call != "" {
					x = c.result(a)
				} else {
					x = c.at(random.IntN(60)).say("About my "+topic, a)
				}
				x.lacks(gone...).has("ROLE-ONE", "CLIENT-RULES")
				if cause, _, _ := strings.Cut(strings.TrimPrefix(x.prefix(), "break; cause="), ";"); cause != "forgotten" && cause != "compaction" {
					x.extends(last)
				} else if x.difference(&last.prompt) == "" {
					t.Fatalf("an append was reported as %s", x.prefix())
				}
				last = x
			}
			w.holdsNone(gone...)
		})
	}
}
