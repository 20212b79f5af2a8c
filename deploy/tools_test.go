//go:build linux

package deploy

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	must(t, err)
	return string(text)
}

func write(t testing.TB, name, text string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(name), 0o755))
	must(t, os.WriteFile(name, []byte(text), 0o644))
	return name
}

func decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

func contains(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

// eventually waits for something in another process, which can only be polled.
func eventually(t testing.TB, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func freeAddr(t testing.TB) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	return l.Addr().String()
}

// tools runs programs with an empty home and none of the caller's environment,
// so that they cannot find a developer's cluster, registry or keys.
type tools struct{ home string }

// need skips the test unless every program is on PATH. In CI it fails instead.
func need(t *testing.T, programs ...string) tools {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "true" {
			t.Fatal(err)
		} else if err != nil {
			t.Skip(err)
		}
	}
	return tools{t.TempDir()}
}

func (x tools) kubeconfig() string { return filepath.Join(x.home, "kubeconfig") }

func (x tools) command(args []string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + x.home, "KUBECONFIG=" + x.kubeconfig()}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// try returns a program's output, or an error that holds its complaint.
func (x tools) try(stdin string, args ...string) (string, error) {
	var complaint strings.Builder
	cmd := x.command(args)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &complaint
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", args[0], err, out, &complaint)
	}
	return string(out), nil
}

func (x tools) pipe(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	out, err := x.try(stdin, args...)
	must(t, err)
	return out
}

func (x tools) run(t *testing.T, args ...string) string {
	t.Helper()
	return x.pipe(t, "", args...)
}

// start runs a server until the test ends, and shows the end of its log if that failed.
func (x tools) start(t *testing.T, args ...string) {
	t.Helper()
	var log strings.Builder
	cmd := x.command(args)
	cmd.Stdout, cmd.Stderr = &log, &log
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // it was killed
		if t.Failed() {
			t.Logf("%s:\n%s", args[0], log.String()[max(0, log.Len()-1000):])
		}
	})
}
