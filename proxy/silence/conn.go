// Package silence limits how long a connection may make no progress, however
// long it is in use.
//
// Moving a deadline before every read and write costs a timer update each
// time. Here a deadline stays where it is while it is early enough, and a call
// that it interrupts too soon is simply made again.
package silence

import (
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"
)

// Patience is how long a call may wait before its Timer's Slow hook runs.
const Patience = 20 * time.Millisecond

const forever = 100 * 365 * 24 * time.Hour

// ErrStopped is returned by calls between Timer.Stop and Timer.Resume.
var ErrStopped = errors.New("interrupted")

// Times are offsets from epoch, which need only the monotonic clock.
var epoch = time.Now()

// Conn is a connection whose calls fail with os.ErrDeadlineExceeded after too
// long a silence. One read and one write may be under way at once.
type Conn struct {
	net.Conn
	Reads, Writes Timer
	socket        socket
}

// New takes charge of c's deadlines. The limits start at zero.
func New(c net.Conn) *Conn {
	s := &Conn{Conn: c, socket: newSocket(c)}
	s.Reads.set, s.Writes.set = c.SetReadDeadline, c.SetWriteDeadline
	return s
}

func (c *Conn) Read(p []byte) (n int, err error) {
	err = c.Reads.run(func() (bool, error) {
		m, err := c.socket.Read(p[n:])
		n += m
		return m > 0, err
	})
	return n, err
}

func (c *Conn) Write(p []byte) (int, error) { return c.WriteBoth(p, nil) }

// WriteBoth writes a and then b, in one system call where the platform allows.
func (c *Conn) WriteBoth(a, b []byte) (n int, err error) {
	err = c.Writes.run(func() (progress bool, err error) {
		for err == nil && len(a)+len(b) > 0 {
			var m int
			m, err = c.socket.writeSome(a, b)
			a, b = a[min(m, len(a)):], b[max(m-len(a), 0):]
			n, progress = n+m, progress || m > 0
		}
		return progress, err
	})
	return n, err
}

// SetDeadline does nothing: the timers own the deadlines.
func (*Conn) SetDeadline(time.Time) error { return nil }

// SetReadDeadline does nothing: the timers own the deadlines.
func (*Conn) SetReadDeadline(time.Time) error { return nil }

// SetWriteDeadline does nothing: the timers own the deadlines.
func (*Conn) SetWriteDeadline(time.Time) error { return nil }

// Timer times one direction of a Conn. Only Stop may be used during a call.
type Timer struct {
	// Limit is the longest silence allowed. Zero means no limit. A write that
	// stalls part-way may take up to twice as long to fail.
	Limit time.Duration
	// Slow, if set, is cleared and then run on the caller's goroutine once a
	// call has lasted for Patience.
	Slow func()

	set     func(time.Time) error
	armed   time.Duration // the deadline in force, or zero if unknown
	stopped atomic.Bool
}

// Stop fails the call under way, and later ones until Resume.
func (t *Timer) Stop() {
	t.stopped.Store(true)
	_ = t.set(epoch) // fails only on a closed connection, whose calls fail anyway
}

// Resume undoes Stop, and forgets the deadline in force.
func (t *Timer) Resume() {
	t.stopped.Store(false)
	t.armed = 0
}

func (t *Timer) run(call func() (progress bool, err error)) error {
	limit := t.Limit
	if limit == 0 {
		limit = forever
	}
	start := time.Since(epoch)
	now, heard := start, start
	for {
		due := heard + limit
		if slow := t.Slow; slow != nil {
			if now-start < Patience {
				due = min(due, start+Patience)
			} else {
				t.Slow = nil
				slow()
			}
		}
		if t.armed > due || t.armed < now+Patience/2 {
			t.armed = due
			_ = t.set(epoch.Add(due)) // as in Stop
		}
		// Checked after arming, which may have overwritten Stop's deadline.
		if t.stopped.Load() {
			return ErrStopped
		}
		progress, err := call()
		if err == nil || !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		now, t.armed = time.Since(epoch), 0
		if progress {
			heard = now
		} else if now-heard >= limit {
			return os.ErrDeadlineExceeded
		}
	}
}
