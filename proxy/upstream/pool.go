// Package upstream makes HTTP/1.1 round trips to a provider.
//
// fasthttp parses the replies, but its client is not used: that cannot be
// cancelled before the reply's headers arrive, times a whole stream rather
// than its silences, and can only survive a stale connection by sending the
// request again. A Call here sends its request at most once.
package upstream

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/preface/preface/proxy/silence"
)

// sweepEvery is the least time that an unused connection is kept, and half the most.
const sweepEvery = 45 * time.Second

// Pool keeps the idle connections to one address. It is safe for concurrent use.
type Pool struct {
	dial Dialer
	tls  *tls.Config // nil for plain HTTP

	mu     sync.Mutex
	idle   []*conn // the most recently used last
	unused int     // how many of idle's first entries have sat there since the last sweep
	sweep  *time.Timer
	closed bool
}

// NewPool returns a pool of the connections that dial makes, with TLS on top
// of them unless config is nil.
func NewPool(dial Dialer, config *tls.Config) *Pool {
	return &Pool{dial: dial, tls: config}
}

// conn is one connection to the upstream.
type conn struct {
	socket *silence.Conn
	stream net.Conn    // socket, or TLS on top of it
	alive  func() bool // reports whether the idle socket is still open and quiet
}

// close skips TLS's goodbye, which could block and which HTTP's framing does not need.
func (c *conn) close() { _ = c.socket.Close() }

func (p *Pool) connect(ctx context.Context) (*conn, error) {
	raw, err := p.dial(ctx)
	if err != nil {
		return nil, err
	}
	c := &conn{socket: silence.New(raw)}
	c.stream, c.alive = c.socket, prober(c.socket)
	if p.tls != nil {
		secure := tls.Client(c.socket, p.tls)
		if err := secure.HandshakeContext(ctx); err != nil {
			c.close()
			return nil, err
		}
		c.stream = secure
	}
	return c, nil
}

// take returns an idle connection that the upstream has not closed, or nil.
func (p *Pool) take() *conn {
	for {
		p.mu.Lock()
		last := len(p.idle) - 1
		if last < 0 {
			p.mu.Unlock()
			return nil
		}
		c := p.idle[last]
		p.idle[last] = nil
		p.idle, p.unused = p.idle[:last], min(p.unused, last)
		p.mu.Unlock()
		if c.alive() {
			return c
		}
		c.close()
	}
}

func (p *Pool) put(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		c.close()
		return
	}
	p.idle = append(p.idle, c)
	if p.sweep == nil {
		p.sweep = time.AfterFunc(sweepEvery, p.expire)
	}
}

// expire closes the connections that no request has needed since it last ran.
func (p *Pool) expire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropLocked(p.unused)
	if p.unused = len(p.idle); p.unused > 0 {
		p.sweep.Reset(sweepEvery)
	} else {
		p.sweep = nil
	}
}

func (p *Pool) dropLocked(n int) {
	for _, c := range p.idle[:n] {
		c.close()
	}
	p.idle, p.unused = slices.Delete(p.idle, 0, n), 0
}

// Close closes the idle connections now, and the busy ones as their calls
// end. Calls may still be made; their connections are not kept.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.dropLocked(len(p.idle))
	if p.sweep != nil {
		p.sweep.Stop()
	}
}
