//go:build !linux || 386

package silence

import "net"

func newSocket(c net.Conn) socket { return portable{c} }
