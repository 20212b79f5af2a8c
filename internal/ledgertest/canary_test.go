package ledgertest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/preface/preface/inject"
)

func withCanary(weight int, rollout string) string {
	return basic + fmt.Sprintf("  rollout: %s\n  canary: {weight: %d%%, role: ROLE-CANARY}\n", rollout, weight)
}

func TestTheCanaryGoesToAStableShareThatOnlyGrows(t *testing.T) {
	t.Parallel()
	for _, by := range []string{"User", "Conversation", "opening"} {
		w := newWorld(t, withCanary(20, "idle"))
		draw := func(w *world) (got [200]bool, n int) {
			for i := range got {
				c, text := w.client(inject.Chat, false), fmt.Sprint("hello ", i)
				if by != "opening" {
					c, text = c.with(by, fmt.Sprint("id-", i)), w.unique("hello")
				}
				if got[i] = strings.Contains(c.say(text).system, "ROLE-CANARY"); got[i] {
					n++
				}
			}
			return got, n
		}
		few, n := draw(w)
		if elsewhere, _ := draw(w.replica()); elsewhere != few || n < 20 || n > 60 {
			t.Errorf("by %s, %d of 200 got a canary of 20%%; the same on a replica: %t", by, n, elsewhere == few)
		}
		w.reload(withCanary(60, "idle"))
		many, n := draw(w)
		for i := range few {
			if few[i] && !many[i] || n < 95 || n > 145 {
				t.Fatalf("by %s, %d of 200 got a canary of 60%%; caller %d went from %t to %t", by, n, i, few[i], many[i])
			}
		}
		if versions := w.metric("prompt_info"); versions != 2 {
			t.Errorf("prompt_info shows %v versions", versions)
		}
	}
}

func TestNoRolloutMovesAConversationBetweenTheLiveVersions(t *testing.T) {
	inEveryAPI(t, withCanary(0, "immediate"), func(w *world, usual *client) {
		canary := usual.fork()
		u := usual.say("hi").has("ROLE-ONE")
		w.reload(withCanary(100, "immediate"))
		x := canary.say("hi").has("ROLE-CANARY")
		usual.say("more").extends(u)
		w.reload(withCanary(0, "immediate"))
		x = canary.say("more").extends(x)

		w.reload(basic + "  rollout: new\n")
		w.restart()
		canary.say("more").extends(x).has("ROLE-CANARY")
		w.reload(basic + "  rollout: immediate\n")
		canary.say("more").breaks("prompt_version", "system").has("ROLE-ONE")
	})
}
