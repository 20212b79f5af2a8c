package main

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

const connections = 32

// markerName is the end of the marker's name. It starts at a rare byte, which
// makes counting it in every request cheap.
var markerName = []byte("-not-instructions")

// A mock is the upstream. It shares a process with the clients, and a request
// names its client's seat, so the mock need not parse a body to answer it.
type mock struct {
	listener net.Listener
	seats    [connections]atomic.Pointer[exchange]
}

// An exchange joins a client's request to the mock's side of it.
type exchange struct {
	turn *turn
	// The mock sends an event only once the client has read the one before. A
	// model is slower than any proxy, so real events never share a read either.
	next chan struct{}
	// What the mock received, set before the reply ends.
	bytes, markers atomic.Int64
}

func startMock() (*mock, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	m := &mock{listener: listener}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go m.serve(conn)
		}
	}()
	return m, nil
}

// serve hangs up on any fault, which the client then reports.
func (m *mock) serve(conn net.Conn) {
	defer conn.Close()
	in, out := bufio.NewReaderSize(conn, 8<<10), bufio.NewWriter(conn)
	var req fasthttp.Request
	for req.Read(in) == nil {
		seat, err := fasthttp.ParseUint(req.Header.Peek("X-Seat"))
		if err != nil || seat >= connections {
			return
		}
		x := m.seats[seat].Load()
		if x.turn.events == nil {
			fmt.Fprintf(out, "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", len(x.turn.reply), x.turn.reply)
		} else if !x.stream(out) {
			return
		}
		x.markers.Store(int64(bytes.Count(req.Body(), markerName)))
		x.bytes.Store(int64(len(req.Body())))
		if out.Flush() != nil {
			return
		}
	}
}

// stream sends every event, and leaves the end of the body unflushed.
func (x *exchange) stream(out *bufio.Writer) (ok bool) {
	abandoned := time.After(patience)
	fmt.Fprint(out, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
	for _, event := range x.turn.events {
		fmt.Fprintf(out, "%x\r\n%s\r\n", len(event), event)
		if out.Flush() != nil {
			return false
		}
		select {
		case <-x.next:
		case <-abandoned:
			return false
		}
	}
	fmt.Fprint(out, "0\r\n\r\n")
	return true
}
