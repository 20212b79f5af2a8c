package upstream

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	// joinBelow is the size up to which a body is copied behind its head, so
	// that the two share a TLS record and a system call.
	joinBelow = 12 << 10
	// uploadBuffer is all of an upload that is ever held.
	uploadBuffer = 64 << 10
	// partingWait is how long an answer is awaited from an upstream that has
	// stopped taking the request.
	partingWait = time.Second
)

// exchange sends the request and reads the reply's head.
//
// An upstream may refuse a request without reading it, and then either close
// or sit still. So a failed write is followed by a read, and a slow one is
// accompanied by one.
func (c *Call) exchange() error {
	socket, timeouts := c.conn.socket, c.request.Timeouts
	c.openReader()
	if c.stalled == nil {
		c.stalled = c.listen
	}
	socket.Writes.Limit, socket.Writes.Slow = timeouts.Idle, c.stalled
	sendErr := c.send()
	if c.request.Head, c.request.Body = nil, nil; c.Sent != nil {
		c.Sent()
	}
	if c.early == nil {
		socket.Writes.Slow = nil
	}
	c.reusable = sendErr == nil

	wait := timeouts.FirstByte
	if sendErr != nil {
		wait = partingWait
	}
	var err error
	if c.early == nil {
		socket.Reads.Limit, socket.Reads.Slow = wait, c.Slow
		err = c.readHead()
	} else {
		err = c.awaitHead(wait)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(sendErr, ErrUpload):
		return sendErr
	case errors.Is(sendErr, os.ErrDeadlineExceeded):
		return ErrSilent
	}
	return err
}

// listen starts reading the reply's head while the request is still being
// sent. A refusal ends the sending.
func (c *Call) listen() {
	socket, upload, early := c.conn.socket, c.request.Upload, make(chan error, 1)
	c.early = early
	socket.Reads.Limit, socket.Reads.Slow, socket.Writes.Slow = 0, nil, nil
	if upload == nil {
		c.Slow()
	}
	go func() {
		err := c.readHead()
		if err != nil || c.header.StatusCode() >= fasthttp.StatusMultipleChoices {
			socket.Writes.Stop()
			if upload != nil {
				upload.Stop()
			}
		}
		early <- err
	}()
}

// awaitHead waits for listen's result.
func (c *Call) awaitHead(wait time.Duration) error {
	c.Slow()
	var err error
	select {
	case err = <-c.early:
	case <-time.After(wait):
		c.conn.close()
		<-c.early
		err = ErrSilent
	}
	c.early = nil
	c.conn.socket.Writes.Resume()
	return err
}

func (c *Call) send() error {
	r, conn := &c.request, c.conn
	switch {
	case r.Upload != nil:
		c.listen()
		return c.sendUpload()
	case len(r.Body) < joinBelow:
		_, err := conn.stream.Write(append(r.Head, r.Body...))
		return err
	}
	if conn.stream == conn.socket {
		_, err := conn.socket.WriteBoth(r.Head, r.Body)
		return err
	}
	_, err := (&net.Buffers{r.Head, r.Body}).WriteTo(conn.stream)
	return err
}

// sendUpload relays the body piece by piece. If it is cut, the upstream gets
// neither the promised length nor the last chunk, and then the connection ends.
func (c *Call) sendUpload() error {
	r, w := &c.request, c.conn.stream
	if _, err := w.Write(r.Head); err != nil {
		return err
	}
	// A chunk's framing is written around the data, where it lies.
	const before, after = len("10000\r\n"), len("\r\n0\r\n\r\n")
	buf := make([]byte, before+uploadBuffer+after)
	for {
		n, readErr := r.Upload.Read(buf[before : before+uploadBuffer])
		ended := errors.Is(readErr, io.EOF)
		if errors.Is(readErr, ErrAborted) {
			return readErr
		}
		if readErr != nil && !ended {
			c.conn.close()
			return fmt.Errorf("%w: %w", ErrUpload, readErr)
		}
		piece := buf[before : before+n]
		if r.Chunked && n > 0 {
			size := strconv.FormatInt(int64(n), 16) + "\r\n"
			piece = buf[before-len(size) : before+n]
			copy(piece, size)
			piece = append(piece, "\r\n"...)
		}
		if r.Chunked && ended {
			piece = append(piece, "0\r\n\r\n"...)
		}
		if len(piece) > 0 {
			if _, err := w.Write(piece); err != nil {
				return err
			}
		}
		if ended {
			return nil
		}
	}
}

// Write sends bytes through a connection that has switched protocols. It may
// be called while a Read is under way.
func (c *Call) Write(p []byte) (int, error) { return c.conn.stream.Write(p) }
