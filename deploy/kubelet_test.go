//go:build linux

package deploy

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/preface/preface/config"
)

// podHost is the Host that a kubelet or Prometheus would send. Nothing connects to it.
const podHost = "http://192.0.2.7:"

// A pod is the binary, started as a pod's preface container says.
type pod struct {
	*server
	spec, container gjson.Result
	configDir       string
	files           map[string]string // the ConfigMap's
}

func containerOf(object gjson.Result) gjson.Result {
	return object.Get(`spec|[initContainers,containers]|@flatten|#(name=="preface")`)
}

// startPod does a kubelet's work, with free ports, temporary folders for
// volumes, and a stand-in for the provider. It checks the probes.
func (c cluster) startPod(t *testing.T, object gjson.Result) *pod {
	t.Helper()
	p := &pod{spec: object.Get("spec"), container: containerOf(object)}
	var args []string
	for _, arg := range p.container.Get("args").Array() {
		args = append(args, anyPort.Replace(arg.Str))
	}
	for _, mount := range p.container.Get("volumeMounts").Array() {
		if mount.Get("subPath").Exists() {
			t.Errorf("%s would never be updated", mount)
		}
		dir := t.TempDir()
		for i := range args {
			args[i] = strings.Replace(args[i], "="+mount.Get("mountPath").Str, "="+dir, 1)
		}
		if name := p.spec.Get("volumes.#(name==" + mount.Get("name").Raw + ").configMap.name"); name.Exists() {
			p.configDir, p.files = dir, decode[map[string]string](t, c.get(t, "configmap", name.Str).Get("data").Raw)
			p.files["preface.yaml"] = withProvider(t, p.files["preface.yaml"])
			project(t, dir, p.files)
		}
	}
	p.server = serve(t, preface(t, args, c.environment(t, p.container)))
	for _, probe := range []string{"startupProbe", "readinessProbe", "livenessProbe"} {
		get := p.container.Get(probe + ".httpGet")
		p.call(t, podHost+p.port(get.Get("port").Str)+get.Get("path").Str, "")
	}
	if config.Loopback(p.Admin) {
		t.Errorf("the kubelet cannot reach %s", p.Admin)
	}
	return p
}

// port resolves a port's name to its number.
func (p *pod) port(name string) string {
	return p.container.Get(fmt.Sprintf("ports.#(name==%q).containerPort", name)).Raw
}

func (c cluster) environment(t *testing.T, container gjson.Result) (env []string) {
	t.Helper()
	secret := func(ref gjson.Result) map[string]gjson.Result {
		return c.get(t, "secret", ref.Get("name").Str, fmt.Sprint("--ignore-not-found=", ref.Get("optional").Bool())).Get("data").Map()
	}
	add := func(name string, encoded gjson.Result) {
		value, err := base64.StdEncoding.DecodeString(encoded.Str)
		must(t, err)
		env = append(env, name+"="+string(value))
	}
	for _, ref := range container.Get("envFrom.#.secretRef").Array() {
		for name, value := range secret(ref) {
			add(name, value)
		}
	}
	for _, v := range container.Get("env").Array() {
		ref := v.Get("valueFrom.secretKeyRef")
		add(v.Get("name").Str, secret(ref)[ref.Get("key").Str])
	}
	return env
}

// project writes a ConfigMap's files as the kubelet does: in a new folder, to
// which it then swaps the link that the visible names go through.
func project(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	version, err := os.MkdirTemp(dir, "..version")
	must(t, err)
	for name, text := range files {
		write(t, filepath.Join(version, name), text)
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)); !os.IsExist(err) {
			must(t, err)
		}
	}
	must(t, os.Symlink(filepath.Base(version), filepath.Join(dir, "..data_tmp")))
	must(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
}

// checkSidecar plays the app of a pod whose config is the example's. The provider must get key.
func (p *pod) checkSidecar(t *testing.T, key string) {
	t.Helper()
	if p.container.Get("restartPolicy").Str != "Always" {
		t.Error("without restartPolicy: Always, the app would wait for preface to exit")
	}
	if !config.Loopback(p.Proxy) {
		t.Errorf("other pods can reach the proxy on %s", p.Proxy)
	}
	cfg, err := config.Load(config.Flags{Config: filepath.Join(p.configDir, "preface.yaml"), Offline: true}, func(string) string { return "" })
	must(t, err)
	if grace := time.Duration(p.spec.Get("terminationGracePeriodSeconds").Int()) * time.Second; cfg.Drain >= grace-30*time.Second {
		t.Errorf("a drain of %v does not leave the app its usual 30 s of the %v", cfg.Drain, grace)
	}

	var chat func() string
	for _, app := range p.spec.Get("containers").Array() {
		base := app.Get(`env.#(name=="OPENAI_BASE_URL").value`).Str
		chat = func() string { return p.call(t, base+"/chat/completions", hello, "Authorization", "Bearer app-key") }
		contains(t, chat(), "Never invent order data.", "Bearer "+key)
	}
	contains(t, p.call(t, podHost+p.port("preface-admin")+"/metrics", ""), "preface_prompt_info{")

	p.files["preface.yaml"] = strings.ReplaceAll(p.files["preface.yaml"], "Markdown", "haiku")
	project(t, p.configDir, p.files)
	eventually(t, func() error {
		if !strings.Contains(chat(), "haiku") {
			return errors.New("the updated ConfigMap was never loaded")
		}
		return nil
	})
	p.stop(t)
}
