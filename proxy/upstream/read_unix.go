//go:build unix && (!linux || 386)

package upstream

import "syscall"

func readByte(fd uintptr) error {
	_, err := syscall.Read(int(fd), make([]byte, 1))
	return err
}
