package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/preface/preface/internal/benchkit"
)

// A process is a program that the benchmark started, and must stop.
type process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// start runs cmd in dir, with its output in a file there.
func start(dir string, cmd *exec.Cmd) (*process, error) {
	log, err := os.CreateTemp(dir, "*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, log: log.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // an early exit shows as a failed request, and the log says why
		close(p.exited)
	}()
	return p, nil
}

func (p *process) stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(patience):
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}

// output is the end of what the process has printed.
func (p *process) output() string {
	log, _ := os.ReadFile(p.log)
	return strings.TrimSpace(string(log[max(0, len(log)-1500):]))
}

func (p *process) explain(err error) error { return fmt.Errorf("%w\n%s", err, p.output()) }

// await polls until ready returns nil. If that never happens, it stops the process.
func (p *process) await(ctx context.Context, ready func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for ready() != nil {
		select {
		case <-p.exited:
			return p.explain(errors.New("exited at start"))
		case <-ctx.Done():
			p.stop()
			return p.explain(ctx.Err())
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

// cpu is the time that the process's threads have run, in user and kernel mode.
func (p *process) cpu() (time.Duration, error) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.cmd.Process.Pid))
	if len(threads) == 0 {
		return 0, errors.New("no schedstat in /proc: the process has exited, or the kernel does not keep it")
	}
	var total time.Duration
	for _, name := range threads {
		stat, err := os.ReadFile(name)
		if err != nil {
			return 0, err
		}
		var ns int64
		if _, err := fmt.Sscan(string(stat), &ns); err != nil {
			return 0, fmt.Errorf("read %s: %w", name, err)
		}
		total += time.Duration(ns)
	}
	return total, nil
}

// settle waits until the process has been all but idle for quiet, so that work
// it put off is counted, and returns its CPU time then.
func (p *process) settle(quiet time.Duration) (time.Duration, error) {
	before, err := p.cpu()
	for deadline := time.Now().Add(patience); err == nil; {
		time.Sleep(quiet)
		var now time.Duration
		if now, err = p.cpu(); err == nil && now-before <= quiet/100 {
			return now, nil
		}
		if before = now; time.Now().After(deadline) {
			return 0, errors.New("still busy long after the last request")
		}
	}
	return 0, err
}

// mebibytes reads a memory figure, such as VmRSS, from the process's status.
func (p *process) mebibytes(field string) (float64, error) {
	kib, err := strconv.ParseFloat(strings.TrimSuffix(benchkit.ProcField(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid), field), " kB"), 64)
	if err != nil {
		return 0, fmt.Errorf("read %s: %w", field, err)
	}
	return kib / 1024, nil
}

// pinSelf moves this process to the first CPU that it may use, and returns that
// one and the last, which is for the proxy. Neighbouring numbers often share a core.
func pinSelf() (own, proxy string, err error) {
	cpus := strings.FieldsFunc(benchkit.ProcField("/proc/self/status", "Cpus_allowed_list"), func(r rune) bool { return r == ',' || r == '-' })
	if len(cpus) == 0 {
		return "", "", errors.New("this benchmark needs Linux: it reads /proc")
	}
	own, proxy = cpus[0], cpus[len(cpus)-1]
	if out, err := exec.Command("taskset", "-a", "-c", "-p", own, strconv.Itoa(os.Getpid())).CombinedOutput(); err != nil {
		return "", "", fmt.Errorf("taskset: %w: %s", err, out)
	}
	return own, proxy, nil
}

func freeAddr() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer l.Close()
	return l.Addr().String(), nil
}
