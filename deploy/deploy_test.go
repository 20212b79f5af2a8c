package deploy

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/preface/preface/config"
)

const (
	proxyPort = "8484"
	adminPort = "8485"
)

// anyPort leaves the choice of both ports to the kernel.
var anyPort = strings.NewReplacer(":"+proxyPort, ":0", ":"+adminPort, ":0")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDeployments(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs signals and symbolic links")
	}
	binary := filepath.Join(t.TempDir(), "preface")
	build := exec.Command("go", "build", "-o", binary, "..")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Run("sidecar serves its pod and follows its ConfigMap", func(t *testing.T) { testSidecar(t, binary) })
	t.Run("image serves on every address with no files of its own", func(t *testing.T) { testImage(t, binary) })
}

func testSidecar(t *testing.T, binary string) {
	configMap, deployment := readManifest(t)
	pod := deployment.Spec.Template.Spec
	sidecar := pod.Sidecars[0]
	if sidecar.RestartPolicy != "Always" {
		t.Error("without restartPolicy: Always, the app would wait for preface to exit")
	}

	var configDir, dataDir string
	args := anyPort.Replace(strings.Join(sidecar.Args, "\n"))
	for _, mount := range sidecar.Mounts {
		if mount.SubPath != "" {
			t.Errorf("%s is mounted with subPath, and would never be updated", mount.Name)
		}
		dir := t.TempDir()
		args = strings.ReplaceAll(args, "="+mount.Path, "="+dir)
		for _, v := range pod.Volumes {
			if v.Name == mount.Name && v.ConfigMap.Name == configMap.Metadata.Name {
				configDir = dir
			} else if v.Name == mount.Name {
				dataDir = dir
			}
		}
	}
	if configDir == "" || dataDir == "" {
		t.Fatal("the sidecar must mount the ConfigMap and a volume for data")
	}
	project(t, configDir, configMap.Data)

	cfg, err := config.Load(config.Flags{Config: filepath.Join(configDir, "preface.yaml")}, func(string) string { return "" })
	must(t, err)
	if grace := time.Duration(pod.Grace) * time.Second; cfg.Drain > grace/2 {
		t.Errorf("a drain of %v leaves the app less than half of the %v grace period", cfg.Drain, grace)
	}

	s := serve(t, binary, strings.Split(args, "\n"), nil)
	if !config.Loopback(s.Proxy) || config.Loopback(s.Admin) {
		t.Errorf("the proxy is on %s and admin on %s; want only the proxy on loopback", s.Proxy, s.Admin)
	}
	base, err := url.Parse(pod.Containers[0].Env[0].Value)
	must(t, err)
	chat := func() string { return s.call(t, base.Host, base.Path+"/chat/completions", hello) }
	if got := chat(); !strings.Contains(got, "Never invent order data.") {
		t.Errorf("the model did not get the ConfigMap's prompt: %s", got)
	}
	for _, p := range []probe{sidecar.Startup, sidecar.Readiness, sidecar.Liveness} {
		s.call(t, "10.0.0.7:"+sidecar.port(p.Get.Port), p.Get.Path, "")
	}
	scrape := "10.0.0.7:" + deployment.Spec.Template.Metadata.Annotations["prometheus.io/port"]
	if got := s.call(t, scrape, "/metrics", ""); !strings.Contains(got, "preface_prompt_info{") {
		t.Errorf("no metrics of ours in:\n%s", got)
	}

	configMap.Data["preface.yaml"] = strings.ReplaceAll(configMap.Data["preface.yaml"], "Markdown", "haiku")
	project(t, configDir, configMap.Data)
	for deadline := time.Now().Add(30 * time.Second); !strings.Contains(chat(), "haiku"); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the updated ConfigMap was never loaded")
		}
	}
	s.stop(t, dataDir)
}

func testImage(t *testing.T, binary string) {
	text, err := os.ReadFile("Dockerfile")
	must(t, err)
	instructions := func(name string) (values []string) {
		for _, m := range regexp.MustCompile(`(?m)^`+name+` (.*\S)`).FindAllStringSubmatch(string(text), -1) {
			values = append(values, m[1])
		}
		if values == nil {
			t.Fatalf("the Dockerfile has no %s", name)
		}
		return values
	}
	var args []string
	must(t, json.Unmarshal([]byte(instructions("CMD")[0]), &args))
	dataDir := t.TempDir()
	env := anyPort.Replace(strings.Join(instructions("ENV"), "\n"))
	env = strings.ReplaceAll(env, "="+instructions("VOLUME")[0], "="+dataDir)

	s := serve(t, binary, args, strings.Split(env, "\n"))
	if config.Loopback(s.Proxy) || config.Loopback(s.Admin) {
		t.Errorf("a published port would not reach %s and %s", s.Proxy, s.Admin)
	}
	if got := s.call(t, "preface:"+proxyPort, "/v1/chat/completions", hello); !strings.Contains(got, "Hello") {
		t.Errorf("the model did not get the message: %s", got)
	}
	s.call(t, "preface:"+adminPort, "/readyz", "")
	s.stop(t, dataDir)
}

const hello = `{"model":"m","messages":[{"role":"user","content":"Hello"}]}`

// A server is a running preface, with the addresses that it logged.
type server struct {
	Msg, Proxy, Admin string
	cmd               *exec.Cmd
}

// serve starts binary with only the given environment, and the built-in model as its upstream.
func serve(t *testing.T, binary string, args, env []string) *server {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	s := &server{cmd: exec.CommandContext(ctx, binary, append(args, "--upstream=echo")...)}
	s.cmd.Dir, s.cmd.Env = t.TempDir(), append([]string{}, env...)
	stderr, err := s.cmd.StderrPipe()
	must(t, err)
	must(t, s.cmd.Start())
	t.Cleanup(func() {
		cancel()
		_ = s.cmd.Wait() // stop has checked the status, unless the test failed before it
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

// call sends what a caller of host would, to the port that stands for host's, on loopback.
// With a body it is a POST. It returns the body of a 200.
func (s *server) call(t *testing.T, host, path, body string) string {
	t.Helper()
	_, port, _ := net.SplitHostPort(host)
	_, actual, err := net.SplitHostPort(map[string]string{proxyPort: s.Proxy, adminPort: s.Admin}[port])
	if err != nil {
		t.Fatalf("nothing listens on %s", host)
	}
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(t.Context(), method, "http://127.0.0.1:"+actual+path, strings.NewReader(body))
	must(t, err)
	req.Host, req.Close = host, true
	req.Header.Set("Content-Type", "application/json")
	reply, err := http.DefaultClient.Do(req)
	must(t, err)
	defer reply.Body.Close()
	got, err := io.ReadAll(reply.Body)
	must(t, err)
	if reply.StatusCode != http.StatusOK {
		t.Fatalf("%s%s: status %d: %s", host, path, reply.StatusCode, got)
	}
	return string(got)
}

// stop ends the server as a container runtime does, and checks that it kept its ledger in dataDir.
func (s *server) stop(t *testing.T, dataDir string) {
	t.Helper()
	must(t, s.cmd.Process.Signal(syscall.SIGTERM))
	must(t, s.cmd.Wait())
	if files, err := os.ReadDir(dataDir); len(files) == 0 {
		t.Errorf("nothing was written to the data volume (%v)", err)
	}
}
