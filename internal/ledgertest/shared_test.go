package ledgertest

import (
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/preface/preface/inject"
	"github.com/preface/preface/internal/services"
	"github.com/preface/preface/memory/stores"
)

func TestReplicasShareConversations(t *testing.T) {
	t.Parallel()
	postgres := services.Postgres(t)
	for name, redis := range map[string]string{"postgres": "", "redis": services.Redis(t).URL} {
		t.Run(name, func(t *testing.T) {
			one := newWorldOn(t, summarising, stores.Options{Postgres: postgres.Database(), Redis: redis})
			two := one.replica()
			// hop sends the client's next request to the other replica.
			hop := func(c *client) *client {
				c.w = map[*world]*world{one: two, two: one}[c.w]
				return c
			}
			for _, api := range inject.APIs {
				alternateTurnsAreAppends(one, one.client(api, true), hop)
				aBreakIsReportedOnlyOnItsOwnTurn(one.client(api, false), hop)
				strangersStayApart(one, two, api)
			}

			one.helper.answers("GIST", nil)
			c := one.knowAnn(one.client(inject.Chat, false))
			c.say("My cat?")
			c.turns(2, 6, answer{})
			one.summaryEnds("success")
			x := hop(c).say("More").breaks("compaction", "system").has("GIST", aboutCat)
			hop(c).say("More").extends(x)
			one.helper.answers("", nil)
			one.must(one.keeper.Forget(t.Context(), ann))
			two.holdsNone("GIST", aboutCat, "LISBON")
			x = hop(c).say("More").breaks("forgotten", "system").lacks("GIST", aboutCat, "LISBON")
			hop(c).say("More").extends(x)
		})
	}
}

func alternateTurnsAreAppends(w *world, anonymous *client, hop func(*client) *client) {
	for _, c := range []*client{w.knowAnn(anonymous.fork()), anonymous} {
		x := c.at(0).say("How is my cat?").is("new")
		for i, text := range []string{"My bicycle?", "Nothing", "My piano?"} {
			x = hop(c).at(i).with("Task", text).say(text, answer{call: true, signed: true}).extends(x)
			x = hop(c).at(30).result(answer{signed: true}).extends(x)
			hop(c)
		}
	}
}

func aBreakIsReportedOnlyOnItsOwnTurn(c *client, hop func(*client) *client) {
	c.with("Extra", "ONCE").say("one")
	x := hop(c).with("Extra", "").say("two").breaks("expired_extra", c.place(0))
	hop(c).say("three").extends(x)
	c.system = "OTHER-RULES"
	x = c.say("four").breaks("client_system", "system:1")
	hop(c).say("five").extends(x)
}

func strangersStayApart(one, two *world, api *inject.API) {
	same := answer{text: "The same."}
	for _, secretFirst := range []bool{false, true} {
		plain := one.client(api, false)
		plain.say(one.unique("opening"))
		secret := plain.fork().with("Task", "SECRET")
		secret.w = two
		order := []*client{plain, secret}
		if secretFirst {
			order = []*client{secret, plain}
		}
		for _, c := range order {
			c.say("more", same)
		}
		plain.w = two
		plain.say("again").lacks("SECRET")
	}
}

// A valve relays connections to a server, and can leave them hanging.
type valve struct {
	addr string
	shut sync.RWMutex
}

type valveWriter struct {
	*valve
	io.Writer
}

func (w valveWriter) Write(p []byte) (int, error) {
	w.shut.RLock()
	defer w.shut.RUnlock()
	return w.Writer.Write(p)
}

func newValve(t *testing.T, to string) *valve {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	v := &valve{addr: l.Addr().String()}
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(valveWriter{v, to}, from)
		to.Close()
	}
	go func() {
		for in, err := l.Accept(); err == nil; in, err = l.Accept() {
			if out, err := net.Dial("tcp", to); err == nil {
				go relay(in, out)
				go relay(out, in)
			}
		}
	}()
	return v
}

func TestARequestOutlivesItsStoreAndMemoryComesBack(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"postgres", "redis"} {
		for _, hangs := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s,hangs=%t", kind, hangs), func(t *testing.T) {
				t.Parallel()
				var o stores.Options
				start, url := services.Postgres, &o.Postgres
				if kind == "redis" {
					start, url = services.Redis, &o.Redis
				}
				server := start(t)
				fail, mend := server.Stop, server.Start
				if *url = server.URL; hangs {
					v := newValve(t, server.Addr)
					*url, fail, mend = strings.Replace(server.URL, server.Addr, v.addr, 1), v.shut.Lock, sync.OnceFunc(v.shut.Unlock)
				}
				w := newWorldOn(t, remembering, o)
				running := w.knowAnn(w.client(inject.Chat, true))
				opening, anonymous := running.fork(), w.client(inject.Chat, false)
				running.say("How is my cat?").unavailable(false)

				w.reload(strings.Replace(remembering, "20s", "100ms", 1))
				fail()
				if hangs {
					defer mend()
				}
				x := opening.say("How is my cat?").unavailable(true).has("ROLE-ONE").lacks("LISBON", aboutCat)
				running.say("More").unavailable(true).misses().has("ROLE-ONE").lacks("LISBON")
				anonymous.say("hi").unavailable(true).has("ROLE-ONE")
				if failed, up := w.metric("store_errors_total"), w.metric("store_up"); failed != 3 || up != 0 {
					t.Errorf("store_errors_total is %v, and store_up %v", failed, up)
				}

				mend()
				w.reload(remembering)
				w.until("the store", func() bool { return w.metric("store_up") == 1 })
				y := opening.say("My cat?").unavailable(false).hasIn(2, "LISBON").hasIn(2, aboutCat)
				if at := y.difference(&x.prompt); at != "" {
					t.Errorf("recovering changed the prefix at %s", at)
				}
				opening.say("More").extends(y)
				y = running.say("More").has("LISBON")
				if strings.Contains(y.prefix(), "client_") || strings.Contains(y.prefix(), "request_values") {
					t.Errorf("the outage is blamed on the client: %s", y.prefix())
				}
				running.say("More").extends(y)
			})
		}
	}
}
