//go:build unix && !linux

package upstream

import "syscall"

func readByte(fd uintptr) error {
	_, err := syscall.Read(int(fd), make([]byte, 1))
	return err
}
