package silence

import "net"

// A socket moves a connection's bytes, within its deadlines.
type socket interface {
	Read(p []byte) (int, error)
	// writeSome writes at least one byte of a followed by b, or fails.
	writeSome(a, b []byte) (int, error)
}

type portable struct{ net.Conn }

func (p portable) writeSome(a, b []byte) (int, error) {
	if len(b) == 0 {
		return p.Write(a)
	}
	n, err := (&net.Buffers{a, b}).WriteTo(p.Conn)
	return int(n), err
}
