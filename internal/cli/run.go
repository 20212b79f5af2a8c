package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/preface/preface/config"
	"github.com/preface/preface/internal/cli/launch"
	"github.com/preface/preface/proxy"
)

type runCmd struct {
	proxyFlags
	Listen  string   `placeholder:"ADDR" help:"Loopback address for the proxy (default: a free port)."`
	Admin   string   `placeholder:"ADDR" help:"Address for metrics and probes (default: none)."`
	Command []string `arg:"" passthrough:"partial" help:"The command and its arguments, after --."`
}

const freePort = "127.0.0.1:0"

func (r *runCmd) Run(c *console) error {
	argv := r.Command
	if argv[0] == "--" {
		argv = argv[1:]
	}
	if len(argv) == 0 {
		c.warn("run needs a command\n  hint: preface run -- python app.py")
		return exitStatus(2)
	}
	// The file's addresses, and PREFACE_LISTEN's, belong to serve.
	f := r.flags()
	f.Listen, f.Admin, f.OptionalUpstream = cmp.Or(r.Listen, freePort), cmp.Or(r.Admin, freePort), true
	if !config.Loopback(f.Listen) {
		c.warn("run listens on loopback only\n  hint: use serve to share a proxy")
		return exitStatus(2)
	}
	cfg, err := config.Load(f, os.Getenv)
	if err != nil {
		return err
	}
	plan, err := launch.New(cfg, argv, os.Getenv)
	if err != nil {
		return err
	}
	defer plan.Close()
	load := func() (*config.Config, error) {
		next, err := config.Load(f, os.Getenv)
		if err != nil {
			return nil, err
		}
		return plan.Extend(next), nil
	}

	signals := make(chan os.Signal, 8)
	for _, s := range relayedSignals {
		if !signal.Ignored(s) { // as under nohup: the command inherits that
			signal.Notify(signals, s)
		}
	}
	defer signal.Stop(signals)
	svc, err := startService(proxy.Options{
		Config: plan.Extend(cfg), Logger: guestLogger(c.stderr, cfg.Log), Version: c.version, NoAdmin: r.Admin == "",
	}, nil, load)
	if err != nil {
		return err
	}

	status := 1
	cmd, err := plan.Command(svc.Addr().String())
	if err == nil {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = c.stdin, c.stdout, c.stderr
		status, err = supervise(cmd, signals)
	}
	if err != nil {
		c.warn("%v", err)
	} else if svc.Requests() == 0 {
		c.warn("%s sent no chat request through preface\n  hint: a base URL in its code or settings beats the variables that run sets", argv[0])
	}
	if err := svc.stop(signals); err != nil {
		c.warn("%v", err)
	}
	return exitStatus(status)
}

// supervise runs cmd, relays signals to it, and returns its status as a shell would.
func supervise(cmd *exec.Cmd, signals <-chan os.Signal) (int, error) {
	if err := cmd.Start(); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return 127, fmt.Errorf("%s: command not found", cmd.Args[0])
	} else if err != nil {
		return 126, fmt.Errorf("cannot run %s: %w", cmd.Args[0], errors.Unwrap(err))
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case s := <-signals:
			if !sentByTerminal(s) {
				_ = cmd.Process.Signal(s) // it may just have ended
			}
		case err := <-ended:
			if cmd.ProcessState == nil {
				return 1, err
			}
			if w, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && w.Signaled() {
				return 128 + int(w.Signal()), nil
			}
			return cmd.ProcessState.ExitCode(), nil
		}
	}
}
