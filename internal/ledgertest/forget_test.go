package ledgertest

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/preface/preface/inject"
	"github.com/preface/preface/memory"
)

// holdsNone checks that none of texts is in an export, or in a file of the stores.
func (w *world) holdsNone(texts ...string) {
	w.t.Helper()
	places := map[string][]byte{"the export": encode(w.export())}
	files, err := filepath.Glob(filepath.Join(w.dir, "*"))
	w.must(err)
	for _, file := range files {
		places[file], _ = os.ReadFile(file) // a journal may have gone by now
	}
	for place, content := range places {
		for _, text := range texts {
			if bytes.Contains(content, []byte(text)) {
				w.t.Fatalf("%s still holds %q", place, text)
			}
		}
	}
}

func TestADeleteErasesItsCopiesAndIsReportedOnce(t *testing.T) {
	inEveryAPI(t, remembering, func(w *world, c *client) {
		ctx := w.t.Context()
		w.knowAnn(c).with("Conversation", "one").with("Task", "HER-TASK").say("How is my cat?")
		x := c.say("My bicycle and piano?").has(aboutBike, aboutPiano)

		_, err := w.keeper.DeleteEpisode(ctx, ann, "no such episode")
		w.must(err)
		c.say("Fine").extends(x)

		_, err = w.keeper.DeleteEpisode(ctx, ann, "bike")
		w.must(err)
		w.holdsNone(aboutBike)
		x = c.say("Go on").breaks("forgotten", c.place(2)).lacks(aboutBike).has(aboutPiano, aboutCat)
		c.say("Go on").extends(x)

		_, err = w.keeper.DeleteProfile(ctx, ann, "city")
		w.must(err)
		w.crash()
		x = c.say("Go on").breaks("forgotten", "system").lacks("LISBON").inSystem("VEGAN")
		c.say("Go on").extends(x)

		w.must(w.keeper.Forget(ctx, ann))
		w.holdsNone("VEGAN", aboutCat, aboutPiano, "HER-TASK")
		if left := w.export().Ledger; left != nil {
			w.t.Errorf("the export has %s", left)
		}
		x = c.say("My cat?").breaks("forgotten", "system").lacks("VEGAN", aboutCat, aboutPiano).has("HER-TASK")
		c.say("Go on").extends(x)
	})
}

func TestARequestInFlightBringsNothingBack(t *testing.T) {
	inEveryAPI(t, remembering+"  capture: all\n", func(w *world, c *client) {
		forget := func() {
			if err := w.keeper.Forget(w.t.Context(), ann); err != nil {
				w.t.Error(err)
			}
		}
		for _, when := range []string{"while the model thinks", "as its entry is written", "in its tool loop"} {
			w.t.Log(when)
			c := w.knowAnn(c.fork()).with("Conversation", when)
			switch when {
			case "while the model thinks":
				c.say("My cat SNEEZES", answer{meanwhile: forget}).has(aboutCat)
			case "as its entry is written":
				w.store.beforePut.Store(&forget)
				c.say("My cat SNEEZES").has(aboutCat)
			default:
				c.say("My cat SNEEZES", answer{call: true}).has(aboutCat)
				forget()
				c.result().breaks("forgotten", "system")
			}
			w.holdsNone("LISBON", aboutCat, "SNEEZES")
			c.say("Go on").lacks("LISBON", aboutCat)
		}
	})
}

func TestRetentionErasesOnlyTheCopiesOfAgedEpisodes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, remembering)
	c := w.knowAnn(w.client(inject.Chat, false))
	_, err := w.keeper.AddEpisodes(t.Context(), ann, []memory.Episode{{Text: "The kayak is in the SHED", Time: time.Now().AddDate(-2, 0, 0)}})
	w.must(err)
	c.say("My cat and my kayak").inSystem(aboutCat, "SHED")
	w.reload(remembering + "  retention: 8760h\n")
	w.until("the sweep", func() bool { return !strings.Contains(string(encode(w.export())), "SHED") })
	c.say("Go on").breaks("forgotten", "system").inSystem(aboutCat, "LISBON").lacks("SHED")
}

func TestAnExportedConversationCarriesOnInAnotherStore(t *testing.T) {
	inEveryAPI(t, remembering, func(w *world, c *client) {
		w.knowAnn(c).say("How is my cat?")
		x := c.at(1).say("And my bicycle?")
		exported := w.export()
		if !strings.Contains(string(exported.Ledger), aboutBike) {
			w.t.Errorf("the notes are not readable in %s", exported.Ledger)
		}
		c.w = w.replica()
		for range 2 {
			w.must(c.w.keeper.Import(w.t.Context(), ann, exported))
		}
		c.say("My cat and bicycle").extends(x).has(aboutCat, aboutBike)
		for _, bad := range []string{`{}`, `[{"key":"00"}]`, `[{"key":"zz"}]`} {
			if w.ledger.Import(w.t.Context(), ann, []byte(bad)) == nil {
				w.t.Errorf("%s was imported", bad)
			}
		}
	})
}
