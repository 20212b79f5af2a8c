package cli

import (
	"os"
	"syscall"
)

var relayedSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}

// sentByTerminal is always true here: a console event reaches every process on the console.
func sentByTerminal(os.Signal) bool { return true }
