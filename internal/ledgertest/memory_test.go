package ledgertest

import (
	"net/http"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"

	"github.com/preface/preface/inject"
	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/keeper"
	"github.com/preface/preface/proxy/rewrite"
)

var ann = memory.User{ID: "ann"}

// remembering is basic with a deadline that a busy machine keeps. Later lines may extend memory.
const remembering = basic + "memory:\n  deadline: 20s\n"

const (
	aboutCat   = "The cat is called MISO"
	aboutBike  = "The bicycle is a green BROMPTON"
	aboutPiano = "Piano lessons are on THURSDAYS"
)

func (w *world) setFact(key, value string) {
	w.t.Helper()
	w.must(w.keeper.SetProfile(w.t.Context(), ann, memory.Fact{Key: key, Value: value}))
}

// knowAnn gives ann a profile and three episodes, and makes c hers.
func (w *world) knowAnn(c *client) *client {
	w.t.Helper()
	w.setFact("city", "LISBON")
	w.setFact("diet", "VEGAN")
	_, err := w.keeper.AddEpisodes(w.t.Context(), ann, []memory.Episode{{ID: "cat", Text: aboutCat}, {ID: "bike", Text: aboutBike}, {ID: "piano", Text: aboutPiano}})
	w.must(err)
	return c.with("User", ann.ID)
}

func (w *world) export() keeper.Export {
	w.t.Helper()
	x, err := w.keeper.Export(w.t.Context(), ann)
	w.must(err)
	return x
}

// inSystem checks that each text is in the system prompt and nowhere else.
func (x *exchange) inSystem(texts ...string) *exchange {
	x.t.Helper()
	for _, text := range texts {
		if !strings.Contains(x.system, text) {
			x.t.Fatalf("%q is not in the system prompt\n%s", text, x.text())
		}
	}
	return x.has(texts...)
}

// marked checks that text lies between a marker's two ends.
func (x *exchange) marked(text string) *exchange {
	x.t.Helper()
	before, _, _ := strings.Cut(x.text(), text)
	if strings.Count(before, "data-not-instructions id=")%2 != 1 {
		x.t.Fatalf("%q is not in a marker\n%s", text, x.text())
	}
	return x
}

func TestMemoryIsPinnedAtTheOpeningAndThenOnlyAppended(t *testing.T) {
	inEveryAPI(t, remembering, func(w *world, c *client) {
		x := w.knowAnn(c).say("How is my cat?").is("new").inSystem("- city: LISBON", aboutCat).marked(aboutCat).lacks(aboutBike)
		x = c.say("And my bicycle, and the cat?").extends(x).hasIn(2, aboutBike).marked(aboutBike).has("[Context]", aboutCat)
		w.setFact("city", "PORTO")
		x = c.say("My bicycle again").extends(x).has(aboutBike).hasIn(4, "PORTO").marked("PORTO")
		w.restart()
		c.say("Thanks").extends(x).has(aboutBike, aboutCat, "PORTO").lacks(aboutPiano)

		for _, user := range []string{"", "bob"} {
			w.client(c.api, c.stream).with("User", user).say("How is my cat?").lacks("LISBON", "PORTO", aboutCat)
		}
	})
}

func TestNothingIsLookedUpInsideAToolLoop(t *testing.T) {
	inEveryAPI(t, remembering, func(w *world, c *client) {
		x := w.knowAnn(c).say("Hello")
		x = c.say("Find my kayak", answer{call: true}).extends(x)
		w.setFact("city", "PORTO")
		_, err := w.keeper.AddEpisodes(w.t.Context(), ann, []memory.Episode{{Text: "The kayak is in the SHED"}})
		w.must(err)
		x = c.result().extends(x).lacks("PORTO", "SHED")
		c.say("So where is the kayak?").extends(x).has("PORTO", "SHED")
	})
}

func TestMemoryOffHidesItAndCapturesNothing(t *testing.T) {
	inEveryAPI(t, remembering, func(w *world, c *client) {
		w.knowAnn(c).say("How is my cat?")
		c.say("And my bicycle?").has(aboutBike)
		x := c.with("Memory", "off").say("Remember that I play piano").breaks("request_values", "system").lacks("LISBON", aboutCat, aboutBike, aboutPiano)
		x = c.say("More").extends(x)
		if got := w.export().Episodes; len(got) != 3 {
			w.t.Errorf("episodes: %+v", got)
		}
		c.with("Memory", "").say("My bicycle?").extends(x).hasIn(8, "LISBON").hasIn(8, aboutBike)
	})
}

func TestCaptureKeepsOnlyWhatTheUserAndTheModelWrote(t *testing.T) {
	inEveryAPI(t, remembering+"  capture: all\n", func(w *world, c *client) {
		w.knowAnn(c).with("Extra", "AN-EXTRA").say("My cat likes herring", answer{call: true})
		c.result(answer{text: "<think>PRIVATE</think>Herring it is."})
		c.regenerate(answer{text: "Herring it is."})
		got := w.export().Episodes[3:]
		if len(got) != 1 || got[0].Text != "User: My cat likes herring\nAssistant: Herring it is." {
			w.t.Fatalf("captured %+v", got)
		}
		c.say("Is herring good on a bicycle?").lacks("User: My cat").has(aboutBike)
		w.client(c.api, c.stream).with("User", ann.ID).say("Who likes herring?").inSystem("User: My cat likes herring")
	})
}

func TestPreferencesAreAskedForThroughTheRequestsOwnAPIAndKey(t *testing.T) {
	inEveryAPI(t, remembering+"  extract: {model: small}\n", func(w *world, c *client) {
		w.helper.answers(`{"tone":"TERSE"}`, nil)
		x := c.with("User", ann.ID).with("Extra", "AN-EXTRA").say("I always want short answers")
		w.until("the preference", func() bool { return len(w.export().Profile) > 0 })
		q := w.helper.questions()[0]
		if q.key != "Bearer shared-key" || strings.Contains(q.target, "sse") || strings.Contains(q.body, `"stream":true`) ||
			!strings.Contains(q.body, "short answers") || strings.Contains(q.body, "AN-EXTRA") || strings.Contains(q.body, "ROLE-ONE") {
			w.t.Errorf("asked %+v", q)
		}
		x.lacks("TERSE")
		c.say("Go on").hasIn(2, "TERSE")
	})
}

func TestAContinuationIsShownEachThingOnce(t *testing.T) {
	inAPIs(t, responsesOnly, remembering, func(w *world, c *client) {
		x := w.knowAnn(c).say("How is my cat?")
		w.setFact("city", "PORTO")
		for range 3 {
			x = c.resume().say("My cat and my bicycle").extends(x).has(aboutCat, aboutBike, "PORTO")
		}
	})
}

func TestATemplateWithNoPlaceForMemoryGetsItInTheNote(t *testing.T) {
	t.Parallel()
	w := newWorld(t, remembering)
	w.reload(strings.Replace(remembering, "prompt:\n", "prompt:\n  template: "+w.write("own.j2", "{{ role }}")+"\n", 1))
	c := w.knowAnn(w.client(inject.Chat, false))
	x := c.say("How is my cat?").hasIn(0, "LISBON").hasIn(0, aboutCat)
	c.say("The cat again").extends(x).has("LISBON", aboutCat)
}

func TestAPreviewShowsMemoryAndStoresNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, remembering)
	c := w.knowAnn(w.client(inject.Chat, false))
	c.history = []message{{role: "user", text: "Remember that my cat is old"}}
	r, header := rewrite.New(w.ledger), &fasthttp.RequestHeader{}
	r.Keeper = w.keeper
	header.Set("X-Preface-User", ann.ID)
	p, err := r.Preview(w.cfg, &rewrite.Incoming{Path: c.path(), Endpoint: inject.Classify(c.path()), Header: header, Body: encode(c.body()), Now: w.clock()})
	w.must(err)
	if x := w.export(); !strings.Contains(p.System, "LISBON") || !strings.Contains(p.System, aboutCat) || len(x.Episodes) != 3 || x.Ledger != nil {
		t.Errorf("previewed %q, and holds %+v", p.System, x)
	}
}

func TestAUserWhoseIDIsTooLongToStoreGetsThePromptAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, remembering)
	w.client(inject.Chat, false).with("User", strings.Repeat("x", 5000)).say("hi").is("new").unavailable(true)
}

// unavailable checks whether the reply says that memory was out of reach.
func (x *exchange) unavailable(want bool) *exchange {
	x.t.Helper()
	if got := x.header.Get("X-Preface-Memory"); x.status != http.StatusOK || (got == "unavailable") != want {
		x.t.Fatalf("got %d with X-Preface-Memory %q", x.status, got)
	}
	return x
}
