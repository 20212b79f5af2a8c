//go:build !linux

package silence

import "net"

func newSocket(c net.Conn) socket { return portable{c} }
