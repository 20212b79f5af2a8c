//go:build unix

package upstream

import (
	"errors"
	"syscall"

	"github.com/preface/preface/proxy/silence"
)

// prober returns a test of whether an idle connection can be used. Anything
// there is to read, be it the end or a parting 408, means that it cannot.
func prober(c *silence.Conn) func() bool {
	socket, ok := c.Conn.(syscall.Conn)
	if !ok {
		return func() bool { return true } // in memory: it is never closed for being idle
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return func() bool { return false }
	}
	var quiet bool
	// Go's sockets never block, and a byte lost from a bad connection is no loss.
	read := func(fd uintptr) { quiet = errors.Is(readByte(fd), syscall.EAGAIN) }
	return func() bool { return raw.Control(read) == nil && quiet }
}
