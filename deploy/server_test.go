//go:build linux

package deploy

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

const (
	proxyPort = "8484"
	adminPort = "8485"
	hello     = `{"model":"m","messages":[{"role":"user","content":"Hello"}]}`
)

// anyPort leaves the choice of both ports to the kernel.
var anyPort = strings.NewReplacer(":"+proxyPort, ":0", ":"+adminPort, ":0")

var buildDir string

func TestMain(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "preface-deploy-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

var build = sync.OnceValue(func() error {
	cmd := exec.Command("go", "build", "-o", buildDir, "..")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
})

// preface prepares the binary to run with only the given environment.
func preface(t testing.TB, args, env []string) *exec.Cmd {
	t.Helper()
	must(t, build())
	cmd := exec.Command(filepath.Join(buildDir, "preface"), args...)
	cmd.Dir, cmd.Env = t.TempDir(), append([]string{}, env...)
	return cmd
}

// A server is a running preface, with the addresses that it logged.
type server struct {
	Msg, Proxy, Admin string
	cmd               *exec.Cmd
}

func serve(t testing.TB, cmd *exec.Cmd) *server {
	t.Helper()
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	s := &server{cmd: cmd}
	stderr, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // only stop cares for the status
	})
	var log []string
	for lines := bufio.NewScanner(stderr); lines.Scan(); log = append(log, lines.Text()) {
		if json.Unmarshal(lines.Bytes(), s) == nil && s.Msg == "listening" {
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			return s
		}
	}
	t.Fatalf("preface did not start:\n%s", strings.Join(log, "\n"))
	return nil
}

// addr is the loopback address that stands for one of the two usual ports.
func (s *server) addr(t testing.TB, port string) string {
	t.Helper()
	_, actual, err := net.SplitHostPort(map[string]string{proxyPort: s.Proxy, adminPort: s.Admin}[port])
	if err != nil {
		t.Fatalf("nothing listens on port %q", port)
	}
	return "127.0.0.1:" + actual
}

// call sends over loopback what a caller of url would: with a body, a POST.
// Headers are names and values in turn. It returns the body of a 200.
func (s *server) call(t testing.TB, url, body string, headers ...string) string {
	t.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	must(t, err)
	req.URL.Host, req.Close = s.addr(t, req.URL.Port()), true
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	got, err := fetch(req)
	must(t, err)
	return got
}

func fetch(req *http.Request) (string, error) {
	reply, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	got, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s%s: status %d: %s", req.Host, req.URL.Path, reply.StatusCode, got)
	}
	return string(got), err
}

// stop ends the server as a container runtime does.
func (s *server) stop(t testing.TB) {
	t.Helper()
	must(t, s.cmd.Process.Signal(syscall.SIGTERM))
	must(t, s.cmd.Wait())
}

// withProvider points a config at a stand-in for OpenAI, which answers "Hi"
// and gives back the key and the body that it was sent.
func withProvider(t testing.TB, config string) string {
	t.Helper()
	const openAI = "https://api.openai.com"
	if !strings.Contains(config, openAI) {
		t.Fatalf("there is no upstream to replace in:\n%s", config)
	}
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		key, _ := json.Marshal(r.Header.Get("Authorization"))
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"choices":[{"index":0,"message":{"role":"assistant","content":"Hi"},"finish_reason":"stop"}],`+
			`"usage":{"prompt_tokens":100,"completion_tokens":10,"prompt_tokens_details":{"cached_tokens":60}},"key":%s,"sent":%s}`, key, body)
	}))
	t.Cleanup(provider.Close)
	return strings.ReplaceAll(config, openAI, provider.URL)
}
