//go:build linux && !386

package upstream

import (
	"syscall"
	"unsafe"
)

// readByte does not tell the scheduler, for the reason that package silence gives.
func readByte(fd uintptr) error {
	var b byte
	if _, _, errno := syscall.RawSyscall6(syscall.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&b)), 1, 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
