//go:build unix

package cli

import (
	"os"

	"golang.org/x/sys/unix"
)

var relayedSignals = []os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2}

// sentByTerminal reports whether s is a key press, which a terminal sends to
// its whole foreground group. The command has it already, and many programs
// take a second Ctrl-C as an order to quit without cleaning up.
func sentByTerminal(s os.Signal) bool {
	if s != unix.SIGINT && s != unix.SIGQUIT {
		return false
	}
	own, _ := unix.Getpgid(0) // cannot fail for this process
	for fd := range 3 {
		if foreground, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err == nil {
			return foreground == own
		}
	}
	return false
}
