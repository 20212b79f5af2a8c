package silence

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

// inBubble runs f on a fake clock, with both ends of a connection.
func inBubble(t *testing.T, f func(t *testing.T, c *Conn, peer net.Conn)) {
	defer func(was time.Time) { epoch = was }(epoch)
	synctest.Test(t, func(t *testing.T) {
		epoch = time.Now()
		near, far := net.Pipe()
		defer near.Close()
		defer far.Close()
		f(t, New(near), far)
	})
}

func TestReadsAreLimitedBySilenceNotByLength(t *testing.T) {
	inBubble(t, func(t *testing.T, c *Conn, peer net.Conn) {
		c.Reads.Limit = time.Minute
		go func() {
			for range 100 {
				time.Sleep(59 * time.Second)
				_, _ = peer.Write([]byte("x"))
			}
		}()
		start := time.Now()
		got, err := io.ReadAll(c)
		if want := 100*59*time.Second + time.Minute; len(got) != 100 || !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(start) != want {
			t.Errorf("read %d bytes in %v, then %v; want 100 in %v, then a timeout", len(got), time.Since(start), err, want)
		}
	})
}

func TestAWriteGoesOnWhileItMakesProgress(t *testing.T) {
	inBubble(t, func(t *testing.T, c *Conn, peer net.Conn) {
		c.Writes.Limit = time.Minute
		go func() {
			for range 10 {
				time.Sleep(59 * time.Second)
				_, _ = peer.Read(make([]byte, 1))
			}
		}()
		if n, err := c.Write(make([]byte, 11)); n != 10 || !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("wrote %d bytes, then %v; want 10, then a timeout", n, err)
		}
	})
}

func TestSlowRunsOnlyOnceACallHasWaited(t *testing.T) {
	inBubble(t, func(t *testing.T, c *Conn, peer net.Conn) {
		var ran []time.Duration
		c.Reads.Slow = func() { ran = append(ran, time.Since(epoch)) }
		go func() {
			for range 10 {
				time.Sleep(Patience / 4)
				_, _ = peer.Write([]byte("x"))
			}
			time.Sleep(time.Hour)
			peer.Close()
		}()
		if _, err := io.ReadAll(c); err != nil {
			t.Fatal(err)
		}
		if want := 10*Patience/4 + Patience; len(ran) != 1 || ran[0] != want {
			t.Errorf("Slow ran at %v, want once, at %v", ran, want)
		}
	})
}

func TestStopInterruptsUntilResume(t *testing.T) {
	inBubble(t, func(t *testing.T, c *Conn, peer net.Conn) {
		time.AfterFunc(time.Hour, c.Reads.Stop)
		for range 2 {
			if _, err := c.Read(make([]byte, 1)); !errors.Is(err, ErrStopped) {
				t.Fatalf("got %v, want ErrStopped", err)
			}
		}
		c.Reads.Resume()
		go peer.Write([]byte("x")) //nolint:errcheck // the read would fail
		if _, err := c.Read(make([]byte, 1)); err != nil {
			t.Error(err)
		}
	})
}
