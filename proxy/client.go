package proxy

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/preface/preface/inject"
	"github.com/preface/preface/proxy/silence"
	"github.com/preface/preface/proxy/upstream"
)

// clientWaits are the limits on a client's slowness.
type clientWaits struct {
	header time.Duration // for a whole header block
	stall  time.Duration // for progress in a request's body or a reply
	idle   time.Duration // between requests; longer than SDKs keep a connection, so that they close first
	linger time.Duration // of silence, while throwing away a body that was refused
}

var defaultWaits = clientWaits{header: 30 * time.Second, stall: time.Minute, idle: 5 * time.Minute, linger: 2 * time.Second}

// maxPipelined is how much of a next request is taken in while watching.
const maxPipelined = 512

// The phases of a client connection.
const (
	fresh int32 = iota // no request yet
	idle               // between requests
	busy
	closed
)

// client is a client's connection, with the state that its requests reuse.
type client struct {
	*silence.Conn
	server *Server
	phase  atomic.Int32
	once   sync.Once

	inHeader bool          // a header block is being read
	headerBy time.Time     // when it must be whole, once it has had to be waited for
	timedOut bool          // a read ran out of time
	unread   bool          // a request's body may still be arriving
	watching chan struct{} // closed when the watcher ends; nil if there is none
	ahead    []byte        // read, but not yet by fasthttp
	first    [4 << 10]byte // room for the start of a request

	// Clients repeat their Host and path, so the last ones are kept.
	host, path string
	endpoint   inject.Endpoint

	request request
	call    upstream.Call
	alloc   func(n int) []byte // gives room in request.edited
}

func (s *Server) newClient(conn net.Conn) *client {
	c := &client{Conn: silence.New(conn), server: s}
	c.Reads.Limit, c.Writes.Limit = s.waits.header, s.waits.stall
	c.call.Slow, c.call.Sent = c.watch, c.request.sent
	c.alloc = func(n int) []byte {
		c.request.edited.reserve(n)
		return c.request.edited.b
	}
	s.running.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients[c] = struct{}{}
	return c
}

// serve runs until the connection ends or becomes a tunnel.
func (c *client) serve() {
	defer func() {
		if v := recover(); v != nil {
			c.server.logPanic(v)
			c.cut()
			c.Close()
		}
	}()
	// Beyond its limit on concurrency, fasthttp answers 503 and closes the connection itself.
	_ = c.server.http.ServeConn(c)
}

// changed follows fasthttp's view of the connection.
func (c *client) changed(state fasthttp.ConnState) {
	switch state {
	case fasthttp.StateActive:
		if c.phase.Swap(busy) == closed {
			c.call.Abort() // the drain closed it as this request came in, so no reply could be sent
		}
		c.inHeader = true
	case fasthttp.StateIdle:
		c.Reads.Limit = c.server.waits.idle
		c.phase.Store(idle)
		if c.server.draining.Load() {
			c.closeIf(idle)
		}
	}
}

// awaitBody ends the time limit on a request's headers.
func (c *client) awaitBody() {
	c.inHeader, c.headerBy, c.Reads.Limit = false, time.Time{}, c.server.waits.stall
}

func (c *client) Read(p []byte) (int, error) {
	if len(c.ahead) == 0 && len(p) == 1 {
		// fasthttp awaits each request with a one-byte read. Taking more saves a system call.
		n, err := c.Read(c.first[:])
		if c.ahead = c.first[:n]; n == 0 {
			return 0, err
		}
	}
	if len(c.ahead) > 0 {
		n := copy(p, c.ahead)
		c.ahead = c.ahead[n:]
		return n, nil
	}
	if c.inHeader {
		if c.headerBy.IsZero() {
			c.headerBy = time.Now().Add(c.server.waits.header)
		}
		c.Reads.Limit = max(time.Until(c.headerBy), 1)
	}
	n, err := c.Conn.Read(p)
	if err != nil {
		c.timedOut = errors.Is(err, os.ErrDeadlineExceeded)
	}
	return n, err
}

// watch starts waiting for the client to leave, which abandons the upstream
// call. It costs a goroutine, so it runs only once the upstream is slow.
func (c *client) watch() {
	if c.watching != nil || c.unread {
		return
	}
	done := make(chan struct{})
	c.watching, c.Reads.Limit = done, 0
	go func() {
		defer close(done)
		buf := make([]byte, 64)
		for len(c.ahead) < maxPipelined {
			n, err := c.Conn.Read(buf)
			c.ahead = append(c.ahead, buf[:n]...)
			if err != nil {
				if !errors.Is(err, silence.ErrStopped) {
					c.call.Abort()
				}
				return
			}
		}
	}()
}

// unwatch gives reading back to the connection's own goroutine.
func (c *client) unwatch() {
	if c.watching != nil {
		c.Reads.Stop()
		<-c.watching
		c.watching = nil
		c.Reads.Resume()
	}
}

// closeIf closes the connection if it is in the given phase.
func (c *client) closeIf(phase int32) {
	if c.phase.CompareAndSwap(phase, closed) {
		c.Conn.Close()
	}
}

// cut ends the connection and its upstream call, from any goroutine.
func (c *client) cut() {
	c.Conn.Close()
	c.call.Abort()
}

// reset cuts the connection in a way that cannot be taken for the end of a body.
func (c *client) reset() {
	if tcp, ok := c.Conn.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // fails only if it is closed already
	}
	c.Conn.Close()
}

// Close is called by fasthttp when it has finished with the connection.
func (c *client) Close() error {
	c.once.Do(func() {
		c.phase.Store(closed)
		if c.unread {
			c.linger()
		}
		c.Conn.Close()
		s := c.server
		s.mu.Lock()
		delete(s.clients, c)
		s.mu.Unlock()
		s.running.Done()
	})
	return nil
}

// linger lets a client finish sending a body that was refused. Closing on
// unread data resets the connection, and the client would never see the reply.
func (c *client) linger() {
	tcp, ok := c.Conn.Conn.(*net.TCPConn)
	if !ok || c.timedOut || tcp.CloseWrite() != nil {
		return
	}
	limit := time.AfterFunc(c.server.waits.header, c.Reads.Stop)
	defer limit.Stop()
	c.Reads.Resume()
	c.Reads.Limit = c.server.waits.linger
	_, _ = io.Copy(io.Discard, c.Conn)
}
