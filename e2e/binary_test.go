package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "preface-e2e-")
	if err == nil {
		binary = filepath.Join(dir, "preface")
		build := exec.Command("go", "build", "-o", binary, ".")
		build.Dir, build.Env, build.Stderr = "..", append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		err = build.Run()
	}
	status := 1
	if err == nil {
		status = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, "build preface:", err)
	}
	os.RemoveAll(dir)
	os.Exit(status)
}

// need skips the test for want of something, except in CI.
func need(t *testing.T, what string, err error) {
	t.Helper()
	if err == nil {
		return
	}
	if os.Getenv("CI") != "" {
		t.Fatalf("needs %s: %v", what, err)
	}
	t.Skipf("needs %s: %v", what, err)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// patience only turns a hang into a failure.
const patience = 3 * time.Minute

func deadline(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// command runs in an empty folder and sees none of the developer's keys or
// proxies. It gets SIGTERM when the test ends.
func command(t *testing.T, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(deadline(t), name, args...)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + cmd.Dir}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 30 * time.Second
	return cmd
}

// start runs a server and returns the first line of its log that holds ready.
// The log is shown if the test fails.
func start(t *testing.T, cmd *exec.Cmd, ready string) string {
	t.Helper()
	stderr, err := cmd.StderrPipe()
	check(t, err)
	check(t, cmd.Start())
	var log []string
	found, ended := make(chan string, 1), make(chan struct{})
	go func() {
		defer close(ended)
		for lines := bufio.NewReader(stderr); ; {
			line, err := lines.ReadString('\n')
			if log = append(log, line); strings.Contains(line, ready) && len(found) == 0 {
				found <- line
			}
			if err != nil {
				return
			}
		}
	}()
	t.Cleanup(func() {
		<-ended
		_ = cmd.Wait() // its error is the cancellation
		if !cmd.ProcessState.Success() {
			t.Errorf("%s ended with %v", cmd.Path, cmd.ProcessState)
		}
		if t.Failed() {
			t.Logf("%s logged:\n%s", cmd.Path, strings.Join(log[max(0, len(log)-20):], ""))
		}
	})
	select {
	case line := <-found:
		return line
	case <-ended:
		t.Fatalf("%s ended before it was ready", cmd.Path)
		return ""
	}
}

const role = "You are the support desk of Acme Rockets."

// preface returns a command whose config has role, and more if that is given.
func preface(t *testing.T, subcommand, upstream, more string, args ...string) *exec.Cmd {
	config := filepath.Join(t.TempDir(), "preface.yaml")
	check(t, os.WriteFile(config, fmt.Appendf(nil, "upstream: {url: %q, stream_usage: true}\nprompt: {role: %q}\n%s\n", upstream, role, more), 0o600))
	return command(t, binary, slices.Concat([]string{subcommand, "--config", config, "--data", t.TempDir()}, args)...)
}

// A server is a running `preface serve`.
type server struct{ url, admin string }

func serve(t *testing.T, upstream, more string, env ...string) server {
	t.Helper()
	cmd := preface(t, "serve", upstream, more, "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0")
	cmd.Env = append(cmd.Env, env...)
	line := gjson.Parse(start(t, cmd, `"msg":"listening"`))
	return server{"http://" + line.Get("proxy").Str, "http://" + line.Get("admin").Str}
}

// metrics is a scrape.
type metrics string

// settledMetrics waits until no request is open: a client can have the end of
// its reply a moment before preface has counted it.
func (s server) settledMetrics(t *testing.T) metrics {
	t.Helper()
	scrape := func() metrics {
		resp, err := http.Get(s.admin + "/metrics")
		check(t, err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		check(t, err)
		return metrics(body)
	}
	for ctx := deadline(t); scrape().sum("requests_in_flight", "") > 0; time.Sleep(5 * time.Millisecond) {
		check(t, ctx.Err())
	}
	return scrape() // one scrape is not one instant
}

// sum adds up the series of a metric that have label, such as `kind="input"`.
func (m metrics) sum(name, label string) (total int) {
	for line := range strings.Lines(string(m)) {
		series, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if metric, labels, _ := strings.Cut(series, "{"); metric == "preface_"+name && strings.Contains(labels, label) {
			n, _ := strconv.ParseFloat(value, 64)
			total += int(n)
		}
	}
	return total
}
