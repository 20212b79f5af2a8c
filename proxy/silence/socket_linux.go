//go:build linux && !386

package silence

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// direct makes a TCP connection's reads and writes without telling the
// scheduler. They never block, as Go's sockets are non-blocking and still wait
// in its poller. But they last long enough that the runtime would suspect it,
// poll every 20 µs, and pass the processor between threads: a tenth of a small request's cost.
type direct struct {
	raw        syscall.RawConn
	in, out    transfer
	read, send func(fd uintptr) bool // bound once, so that a call allocates nothing
}

// transfer is the state of one direction's system call.
type transfer struct {
	vector [2]syscall.Iovec
	n      int
	errno  syscall.Errno
}

func newSocket(c net.Conn) socket {
	tcp, ok := c.(*net.TCPConn)
	if !ok {
		return portable{c}
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return portable{c}
	}
	d := &direct{raw: raw}
	d.read = func(fd uintptr) bool {
		in := &d.in.vector[0]
		return d.in.done(syscall.RawSyscall6(syscall.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(in.Base)), uintptr(in.Len), 0, 0, 0))
	}
	d.send = func(fd uintptr) bool {
		if out := &d.out.vector[0]; d.out.vector[1].Len == 0 {
			return d.out.done(syscall.RawSyscall6(syscall.SYS_SENDTO, fd, uintptr(unsafe.Pointer(out.Base)), uintptr(out.Len), syscall.MSG_NOSIGNAL, 0, 0))
		}
		return d.out.done(syscall.RawSyscall(syscall.SYS_WRITEV, fd, uintptr(unsafe.Pointer(&d.out.vector)), uintptr(len(d.out.vector))))
	}
	return d
}

// done takes a system call's result and reports whether there is no need to wait for the socket.
func (t *transfer) done(n, _ uintptr, errno syscall.Errno) bool {
	if t.errno = errno; errno == 0 {
		t.n = int(n)
	}
	return errno != syscall.EAGAIN
}

func (t *transfer) run(wait func(func(uintptr) bool) error, call func(uintptr) bool, name string, a, b []byte) (n int, err error) {
	t.vector[0].Base, t.vector[1].Base = unsafe.SliceData(a), unsafe.SliceData(b)
	t.vector[0].SetLen(len(a))
	t.vector[1].SetLen(len(b))
	for t.errno = syscall.EINTR; err == nil && t.errno == syscall.EINTR; {
		err = wait(call)
	}
	if err == nil && t.errno != 0 {
		err = os.NewSyscallError(name, t.errno)
	}
	n = t.n
	*t = transfer{}
	return n, err
}

func (d *direct) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	n, err := d.in.run(d.raw.Read, d.read, "read", p, nil)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (d *direct) writeSome(a, b []byte) (int, error) {
	return d.out.run(d.raw.Write, d.send, "write", a, b)
}
