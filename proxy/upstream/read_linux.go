package upstream

import (
	"syscall"
	"unsafe"
)

// readByte does not tell the scheduler, for the reason that package silence gives.
func readByte(fd uintptr) error {
	var b byte
	if _, _, errno := syscall.RawSyscall(syscall.SYS_READ, fd, uintptr(unsafe.Pointer(&b)), 1); errno != 0 {
		return errno
	}
	return nil
}
