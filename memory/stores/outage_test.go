package stores

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/preface/preface/internal/services"
	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/storetest"
)

// onEachServer runs a test with the options for a URL of each kind of server.
func onEachServer(t *testing.T, test func(*testing.T, *services.Server, func(url string) Options)) {
	t.Parallel()
	t.Run("PostgreSQL", func(t *testing.T) {
		t.Parallel()
		test(t, services.Postgres(t), func(url string) Options { return Options{Postgres: url} })
	})
	t.Run("Redis", func(t *testing.T) {
		t.Parallel()
		test(t, services.Redis(t), func(url string) Options { return Options{Dir: t.TempDir(), Redis: url} })
	})
}

func use(ctx context.Context, s memory.Store, v memory.Vault) error {
	_, head := v.Head(ctx, ada)
	_, get := s.Get(ctx, []memory.Key{storetest.Key(0)})
	return errors.Join(head, get)
}

// await tries until f is true. The link has no event to wait for.
func await(t *testing.T, what string, f func() bool) {
	t.Helper()
	for start := time.Now(); !f(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func TestAServerMayBeDownAtFirstAndDieLater(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *services.Server, at func(string) Options) {
		server.Stop()
		reported := make(chan error, 2)
		o := at(server.URL)
		o.OnError = func(err error) { reported <- err }
		s, v := open(t, o)
		for _, err := range []error{<-reported, use(t.Context(), s, v)} {
			if err == nil || !strings.Contains(err.Error(), server.Addr) || strings.Contains(err.Error(), services.Password) {
				t.Fatalf("got %v, want an error with the address and no password", err)
			}
		}
		recovered := func() bool { return use(t.Context(), s, v) == nil }
		server.Start()
		await(t, "the first connection", recovered)
		storetest.Put(t, s, 0, "kept")
		check(t, v.SetProfile(t.Context(), ada, 0, "k", "kept"))

		server.Stop()
		if recovered() {
			t.Fatal("a dead server answered")
		}
		server.Start()
		await(t, "recovery", recovered)
		await(t, "what was written", func() bool {
			found, _ := s.Get(t.Context(), []memory.Key{storetest.Key(0)})
			head, _ := v.Head(t.Context(), ada)
			return len(found) == 1 && len(head.Profile) == 1
		})
	})
}

// A valve relays connections to a server, and holds back all bytes while it is locked.
type valve struct{ sync.RWMutex }

type valveWriter struct {
	*valve
	io.Writer
}

func (w valveWriter) Write(b []byte) (int, error) {
	w.RLock()
	defer w.RUnlock()
	return w.Writer.Write(b)
}

func (v *valve) listen(t *testing.T, server string) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	relay := func(to, from net.Conn) {
		defer to.Close()
		_, _ = io.Copy(valveWriter{v, to}, from) // ends when either side closes
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial("tcp", server); err == nil {
				go relay(near, far)
				go relay(far, near)
			}
		}
	}()
	return listener.Addr().String()
}

func TestASilentServerCostsTheDeadlineAndThenNothing(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *services.Server, at func(string) Options) {
		var valve valve
		s, v := open(t, at(strings.Replace(server.URL, server.Addr, valve.listen(t, server.Addr), 1)))
		recovered := func() bool { return use(t.Context(), s, v) == nil }
		await(t, "the first connection", recovered)
		try := func() (waited bool, err error) {
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			_, err = s.Get(ctx, []memory.Key{storetest.Key(0)})
			deadline, _ := ctx.Deadline()
			return !time.Now().Before(deadline), err
		}
		func() {
			valve.Lock()
			defer valve.Unlock()
			if _, err := try(); !errors.Is(err, context.DeadlineExceeded) {
				t.Fatalf("got %v, want the deadline", err)
			}
			await(t, "calls to fail at once", func() bool {
				waited, err := try()
				return err != nil && !waited
			})
		}()
		await(t, "recovery", recovered)
	})
}
