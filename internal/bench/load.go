package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

// patience bounds every wait: for a reply, a start, or a process to go quiet.
const patience = time.Minute

// A tally is what clients saw. A unit is a request, or an event if streamed.
type tally struct {
	latencies []time.Duration // one for each unit
	requests  int
	bytes     int
	later     int // requests after a conversation's first
	stable    int // those of them that the proxy said it recognised
}

func (t *tally) add(u tally) {
	t.latencies = append(t.latencies, u.latencies...)
	t.requests += u.requests
	t.bytes += u.bytes
	t.later += u.later
	t.stable += u.stable
}

// play has one client for each script play it the given number of times, all
// at once. It stops at the first fault.
func play(ctx context.Context, m *mock, p *contender, scripts []*script, times int) (tally, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	clients := make([]client, len(scripts))
	var wg sync.WaitGroup
	for seat, s := range scripts {
		c := &clients[seat]
		c.mock, c.proxy, c.seat = m, p, seat
		wg.Go(func() {
			if err := c.play(ctx, s, times); err != nil {
				cancel(err)
			}
		})
	}
	wg.Wait()
	var total tally
	for i := range clients {
		total.add(clients[i].tally)
	}
	slices.Sort(total.latencies)
	return total, context.Cause(ctx)
}

// A client is one keep-alive connection.
type client struct {
	mock  *mock
	proxy *contender
	seat  int
	conn  net.Conn
	in    *bufio.Reader
	reply fasthttp.Response
	tally
}

func (c *client) play(ctx context.Context, s *script, times int) error {
	conn, err := net.Dial("tcp", c.proxy.addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	c.conn, c.in = conn, bufio.NewReader(conn)

	heads := make([][]byte, len(s.turns))
	for i, t := range s.turns {
		heads[i] = fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: bench/1.0\r\nAccept: application/json\r\n%s\r\n"+
			"Content-Type: application/json\r\nContent-Length: %d\r\nX-Seat: %d\r\n\r\n", s.shape.path, c.proxy.addr, s.shape.auth, t.size, c.seat)
	}
	for range times {
		s.renew()
		for i := range s.turns {
			t := &s.turns[i]
			if err := c.send(t, net.Buffers{heads[i], s.history[:t.cut], s.closing}); err != nil {
				return err
			}
			if i > 0 {
				c.later++
				if string(c.reply.Header.Peek(prefixHeader)) == "stable" {
					c.stable++
				}
			}
		}
	}
	return nil
}

func (c *client) send(t *turn, request net.Buffers) error {
	x, read := &exchange{turn: t}, c.readReply
	if t.events != nil {
		x.next, read = make(chan struct{}, 1), c.readEvents
	}
	c.mock.seats[c.seat].Store(x)
	start := time.Now()
	if err := c.conn.SetDeadline(start.Add(patience)); err != nil {
		return err
	}
	if _, err := request.WriteTo(c.conn); err != nil {
		return err
	}
	if err := read(x, start); err != nil {
		return err
	}
	c.requests++
	c.bytes += t.size
	return x.check(c.proxy.rewrites)
}

// check reports whether the mock received what it should have.
func (x *exchange) check(rewritten bool) error {
	// Each result has two markers, and the system prompt names them.
	got, want := int(x.markers.Load()), 2*x.turn.results+1
	switch size := int(x.bytes.Load()); {
	case rewritten && got < want:
		return fmt.Errorf("the request was not rewritten: the upstream saw the marker's name %d times, want at least %d", got, want)
	case !rewritten && size != x.turn.size:
		return fmt.Errorf("the upstream received %d bytes of %d", size, x.turn.size)
	}
	return nil
}

func (c *client) readReply(x *exchange, start time.Time) error {
	if err := c.reply.Read(c.in); err != nil {
		return err
	}
	c.latencies = append(c.latencies, time.Since(start))
	if c.reply.StatusCode() != http.StatusOK || !bytes.Equal(c.reply.Body(), x.turn.reply) {
		return fmt.Errorf("not the upstream's reply: status %d: %.300s", c.reply.StatusCode(), c.reply.Body())
	}
	return nil
}

func (c *client) readEvents(x *exchange, start time.Time) error {
	reply, err := http.ReadResponse(c.in, nil)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("not the upstream's reply: status %d", reply.StatusCode)
	}
	var got []byte
	for i, want := range x.turn.events {
		got = slices.Grow(got[:0], len(want))[:len(want)]
		if _, err := io.ReadFull(reply.Body, got); err != nil {
			return fmt.Errorf("event %d: %w", i, err)
		}
		if !bytes.Equal(got, want) {
			return fmt.Errorf("event %d is %q, want %q", i, got, want)
		}
		now := time.Now()
		c.latencies, start = append(c.latencies, now.Sub(start)), now
		x.next <- struct{}{}
	}
	_, err = io.Copy(io.Discard, reply.Body)
	return err
}
