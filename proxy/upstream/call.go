package upstream

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/preface/preface/config"
	"github.com/preface/preface/proxy/silence"
)

// The ways in which a call fails. Errors wrap one of these, and never quote
// what was sent or received.
var (
	ErrAborted = errors.New("the call was abandoned")
	ErrConnect = errors.New("cannot connect")
	ErrUpload  = errors.New("the upload broke off")
	ErrSilent  = errors.New("the upstream was silent for too long")
	ErrClosed  = errors.New("the upstream closed the connection early")
	ErrGarbled = errors.New("the upstream's reply is not valid HTTP/1.1")
)

// Request is what a Call sends. Do may append to Head, and keeps nothing.
type Request struct {
	Head     []byte // the request line and headers, with the empty line
	Body     []byte
	Upload   Upload // if set, sent as it is read, in place of Body
	Chunked  bool   // Upload is sent in chunks, as Head must say
	HeadOnly bool   // the method is HEAD
	Timeouts config.Timeouts
}

// Upload is a request body too large to hold. Read must fail if it is cut short.
type Upload interface {
	io.Reader
	// Stop makes Read fail with ErrAborted. It is called from another goroutine.
	Stop()
}

// Call makes one round trip at a time: Do, Read the body, Close. Only Abort
// may be called from another goroutine.
type Call struct {
	// Slow is called when the upstream has kept the call waiting for
	// silence.Patience, possibly more than once. It must be set.
	Slow func()
	// Sent, if set, is called once Do has no more use for the request's bytes.
	Sent func()
	// BeforeWait, if set, is called whenever Read has used up what has arrived.
	// An error fails the Read. Close clears it.
	BeforeWait func() error

	mu      sync.Mutex // guards changes to the next three
	aborted bool
	conn    *conn
	cancel  func() // ends a dial

	pool    *Pool
	request Request
	header  *fasthttp.ResponseHeader
	stalled func()     // c.listen, bound once
	early   chan error // the result of listen

	reader   *bufio.Reader
	readErr  error             // the connection's own, which fasthttp's parser does not pass on
	framing  fasthttp.Response // undoes the body's framing
	body     io.Reader         // nil once the body has ended
	reusable bool
}

// Do sends r once, and reads the reply's status and headers into h.
// Close must follow, whatever it returns.
func (c *Call) Do(p *Pool, r Request, h *fasthttp.ResponseHeader) error {
	c.pool, c.request, c.header = p, r, h
	err := c.acquire()
	if err == nil {
		err = c.exchange()
	}
	if err == nil {
		err = c.openBody()
	}
	c.request = Request{Timeouts: r.Timeouts}
	if err != nil {
		c.reusable = false
		return c.blame(err)
	}
	return nil
}

func (c *Call) acquire() error {
	conn := c.pool.take()
	if conn == nil {
		var err error
		if conn, err = c.dial(); err != nil {
			return fmt.Errorf("%w: %w", ErrConnect, err)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conn = conn
	if c.aborted {
		return ErrAborted
	}
	return nil
}

func (c *Call) dial() (*conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), c.request.Timeouts.Connect)
	defer cancel()
	c.mu.Lock()
	if c.cancel = cancel; c.aborted {
		cancel()
	}
	c.mu.Unlock()

	type result struct {
		conn *conn
		err  error
	}
	done := make(chan result)
	go func(p *Pool) {
		conn, err := p.connect(ctx)
		select {
		case done <- result{conn, err}:
		case <-ctx.Done():
			if err == nil {
				conn.close()
			}
		}
	}(c.pool)
	slow := time.After(silence.Patience)
	for {
		select {
		case r := <-done:
			return r.conn, r.err
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-slow:
			c.Slow()
		}
	}
}

// Abort closes the connection in use, and fails this call and all later ones.
func (c *Call) Abort() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.aborted = true
	if c.cancel != nil {
		c.cancel()
	}
	if c.conn != nil {
		c.conn.close()
	}
}

// blame replaces the errors that an Abort provokes.
func (c *Call) blame(err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.aborted {
		return ErrAborted
	}
	return err
}

// broken names a failure of the connection.
func broken(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return ErrSilent
	}
	// Not wrapped: the connection's EOF must never pass for the body's.
	return fmt.Errorf("%w: %s", ErrClosed, err.Error())
}

// Close ends the round trip. The connection is kept only if both the request
// and the reply went through whole. Close is idempotent.
func (c *Call) Close() {
	if c.conn == nil {
		return
	}
	c.mu.Lock()
	conn, aborted := c.conn, c.aborted
	c.conn = nil
	c.mu.Unlock()

	if !aborted && c.reusable && c.body == nil && c.readErr == nil && c.reader.Buffered() == 0 {
		conn.socket.Reads.Slow, conn.socket.Writes.Slow = nil, nil
		c.pool.put(conn)
	} else {
		conn.close()
	}
	c.framing.Reset()
	if c.reader != nil && c.reader.Size() == smallReader {
		c.reader.Reset(nil)
		readers.Put(c.reader)
	}
	c.reader, c.body, c.readErr, c.reusable, c.BeforeWait = nil, nil, nil, false, nil
}
