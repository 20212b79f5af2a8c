//go:build linux

package deploy

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/preface/preface/internal/services"
)

const exampleConfig = "kustomize/example/preface.yaml"

func TestKubernetes(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.apply(t, read(t, "testdata/podmonitor-crd.yaml"))
	c.run(t, c.kubectl("wait", "--for=condition=Established", "crd", "--all")...)
	plain := c.in(t, "plain")
	plain.apply(t, read(t, "sidecar.yaml"))
	reference := plain.podOf(t, "app")

	t.Run("the plain manifest serves its pod", func(t *testing.T) { plain.startPod(t, reference).checkSidecar(t, "app-key") })
	t.Run("the component adds the same sidecar", func(t *testing.T) { testComponent(t, c.in(t, "component"), reference) })
	t.Run("a labelled pod gains the same sidecar", func(t *testing.T) { testInjection(t, c.in(t, "injection"), reference) })
	t.Run("one gateway keeps its data on a claim", func(t *testing.T) { testGateway(t, c.in(t, "gateway")) })
	t.Run("several gateways share their stores", func(t *testing.T) { testReplicas(t, c.in(t, "replicas")) })
}

// same compares parts of an object, as a gjson path picks them, with the JSON wanted.
func same(t *testing.T, object gjson.Result, path, want string) {
	t.Helper()
	if got := object.Get(path + "|@ugly").Raw; got != gjson.Get(want, "@ugly").Raw {
		t.Errorf("%s is\n%s\nwant\n%s", path, got, want)
	}
}

// sameSidecar holds the three definitions of the sidecar together.
func sameSidecar(t *testing.T, object, reference gjson.Result) {
	t.Helper()
	got := gjson.Parse(strings.ReplaceAll(object.Raw, "registry.example/", ""))
	for _, path := range []string{"spec.initContainers", "spec.volumes", "spec.terminationGracePeriodSeconds", "spec.containers.0.env"} {
		same(t, got, path, reference.Get(path).Raw)
	}
}

// checkMonitor checks that a PodMonitor selects the pod, and names a port with metrics.
func (c cluster) checkMonitor(t *testing.T, name string, p *pod) {
	t.Helper()
	monitor := c.get(t, "podmonitor", name).Get("spec")
	c.checkSelects(t, monitor.Get("selector.matchLabels"))
	contains(t, p.call(t, podHost+p.port(monitor.Get("podMetricsEndpoints.0.port").Str)+"/metrics", ""), "preface_build_info{")
}

// checkSelects checks that the labels select pods, and only those that run preface.
func (c cluster) checkSelects(t *testing.T, labels gjson.Result) {
	t.Helper()
	var selector []string
	for name, value := range labels.Map() {
		selector = append(selector, name+"="+value.Str)
	}
	pods := c.get(t, "pods", "--selector", strings.Join(selector, ",")).Get("items").Array()
	if len(pods) == 0 || selector == nil {
		t.Errorf("%q selects no pod, or all", selector)
	}
	for _, pod := range pods {
		if !containerOf(pod).Exists() {
			t.Errorf("%q selects %s", selector, pod.Get("metadata.name"))
		}
	}
}

func testComponent(t *testing.T, c cluster, reference gjson.Result) {
	c.apply(t, c.run(t, "kustomize", "build", "kustomize/example"))
	object := c.podOf(t, "app")
	sameSidecar(t, object, reference)
	c.startPod(t, object).checkSidecar(t, "app-key")
	same(t, c.get(t, "configmaps"), "items.#.metadata.name", `["preface"]`)

	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("kustomize")))
	app := read(t, "kustomize/example/app.yaml")
	write(t, filepath.Join(dir, "example/app.yaml"), app+`
        - name: worker
          image: your-app:dev
          env: [{name: MODE, value: worker}, {name: OPENAI_BASE_URL, value: elsewhere}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
`+strings.Replace(app, "  name: app\n", "  name: other\n  labels: {preface/sidecar: \"false\"}\n", 1))
	c.apply(t, c.run(t, "kubectl", "kustomize", filepath.Join(dir, "example")))
	same(t, c.podOf(t, "app"), "spec.containers.1.env.#.value", `["worker","http://127.0.0.1:8484/v1"]`)
	same(t, c.podOf(t, "other"), "spec|[initContainers,containers.0.env]", `[]`)
}

func testInjection(t *testing.T, c cluster, reference gjson.Result) {
	c.install(t, "--set", "gateway.enabled=false,injection.enabled=true,podMonitor.enabled=true")
	busy := read(t, "testdata/pod.yaml")
	eventually(t, func() error {
		out, err := c.try(busy, c.kubectl("create", "--dry-run=server", "-f", "-", "-o", "json")...)
		if err != nil {
			t.Fatal(err)
		} else if !containerOf(gjson.Parse(out)).Exists() {
			return errors.New("the policy never took effect")
		}
		return nil
	})

	app := read(t, "kustomize/example/app.yaml")
	c.apply(t, app)
	same(t, c.podOf(t, "app"), "spec|[initContainers,containers.0.env,terminationGracePeriodSeconds]", `[30]`)
	c.apply(t, strings.Replace(app, " labels: {", ` labels: {preface/inject: "true", `, 1))
	object := c.podOf(t, "app")
	sameSidecar(t, object, reference)
	c.run(t, c.kubectl("create", "configmap", "preface", "--from-file", exampleConfig)...)
	p := c.startPod(t, object)
	c.checkMonitor(t, "preface-sidecars", p)
	if job := object.Get("metadata.labels").Map()[c.get(t, "podmonitor", "preface-sidecars").Get("spec.jobLabel").Str]; job.Str != "app" {
		t.Errorf("the sidecar's job is %q, not its app's name", job.Str)
	}
	p.checkSidecar(t, "app-key")

	// As kubectl debug --copy-to makes one.
	copied := c.apply(t, fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"copy","labels":%s},"spec":%s}`,
		object.Get("metadata.labels").Raw, object.Get("spec").Raw))
	same(t, copied, "spec", object.Get("spec").Raw)

	object = c.apply(t, busy)
	same(t, object, "spec|[initContainers.#.name,volumes.#.name,terminationGracePeriodSeconds]",
		`[["migrate","preface"],["cache","preface-config","preface-data"],120]`)
	same(t, object, "spec.containers.0.env", `[{"name":"OPENAI_BASE_URL","value":"http://127.0.0.1:8484/v1"},{"name":"MODE","value":"web"},
		{"name":"TOKEN","valueFrom":{"secretKeyRef":{"key":"token","name":"app"}}}]`)
	same(t, containerOf(object), "envFrom.0.secretRef", `{"name":"keys","optional":false}`)
	c.secret(t, "keys", "OPENAI_API_KEY", "secret-key")
	c.run(t, c.kubectl("create", "configmap", "prompts", "--from-literal", "preface.yaml="+strings.Replace(read(t, exampleConfig),
		"https://api.openai.com", `{url: "https://api.openai.com", api_key_env: OPENAI_API_KEY}`, 1))...)
	c.startPod(t, object).checkSidecar(t, "secret-key")
}

func testGateway(t *testing.T, c cluster) {
	c.run(t, c.kubectl("create", "secret", "generic", "keys", "--from-literal=OPENAI_API_KEY=secret-key", "--from-literal=APP_TOKEN=app-token")...)
	// Helm would turn off into false and 1.10 into 1.1, and a template into its own.
	config := write(t, filepath.Join(t.TempDir(), "preface.yaml"), "\ufeff"+strings.ReplaceAll(`
upstream: {url: "https://api.openai.com", api_key_env: OPENAI_API_KEY}
clients: [{token_env: APP_TOKEN}]
prompt: {template: system.j2, vars: {release: 1.10}}
cache: off
drain: 1m30s
`, "\n", "\r\n"))
	template := write(t, filepath.Join(t.TempDir(), "system.j2"), "You know release {{ release }}.")
	notes := c.install(t, "--set-file", "gateway.config="+config, "--set-file", `gateway.files.system\.j2=`+template,
		"--set", "gateway.secret=keys,podMonitor.enabled=true")

	p := c.startPod(t, c.podOf(t, "preface"))
	const base = "http://preface.gateway.svc:8484/v1"
	contains(t, notes, base)
	contains(t, p.call(t, base+"/chat/completions", hello, "Authorization", "Bearer app-token"), "You know release 1.10.", "Bearer secret-key")
	c.checkMonitor(t, "preface", p)
	p.stop(t)
	same(t, p.spec, "[terminationGracePeriodSeconds,volumes.1.persistentVolumeClaim.claimName]", `[100,"preface"]`)
	same(t, c.get(t, "deployment", "preface"), "spec.strategy", `{"type":"Recreate"}`)

	service, policy := c.get(t, "service", "preface").Get("spec"), c.get(t, "networkpolicy", "preface").Get("spec")
	c.checkSelects(t, service.Get("selector"))
	c.checkSelects(t, policy.Get("podSelector.matchLabels"))
	same(t, service, "ports.#.port", "["+p.port(service.Get("ports.0.targetPort").Str)+"]")
	same(t, policy, "ingress.#.[ports.0.port,from]",
		`[[8484,[{"podSelector":{}}]],[8485,[{"namespaceSelector":{"matchLabels":{"kubernetes.io/metadata.name":"monitoring"}}}]]]`)
	c.install(t, "--reuse-values", "--set-json", "networkPolicy.adminFrom=[]")
	same(t, c.get(t, "networkpolicy", "preface"), "spec.ingress.#.ports.0.port", `[8484]`)

	c.run(t, "helm", "uninstall", "preface", "--namespace", c.namespace)
	same(t, c.get(t, "pvc", "preface"), "metadata|[name,deletionTimestamp]", `["preface"]`)
}

func testReplicas(t *testing.T, c cluster) {
	c.secret(t, "postgres", "url", services.Postgres(t).URL)
	c.secret(t, "redis", "uri", services.Redis(t).URL)
	c.secret(t, "keys", "APP_TOKEN", "app-token")
	config := write(t, filepath.Join(t.TempDir(), "preface.yaml"), "upstream: https://api.openai.com\nclients: [{token_env: APP_TOKEN}]")
	c.install(t, "--set-file", "gateway.config="+config, "--set", "gateway.secret=keys")
	c.install(t, "--reuse-values", "--set", "gateway.replicas=2,gateway.postgres.secret=postgres,gateway.redis.secret=redis,gateway.redis.key=uri")

	a, b := c.startPod(t, c.podOf(t, "preface")), c.startPod(t, c.podOf(t, "preface"))
	same(t, a.container, "env.#.name", `["PREFACE_POSTGRES","PREFACE_REDIS"]`)
	same(t, a.spec, "volumes.#.persistentVolumeClaim", `[]`)
	say := func(p *pod, text string) string {
		return p.call(t, "http://preface:8484/v1/chat/completions", saying(text), "Authorization", "Bearer app-token", "X-Preface-User", "ann")
	}
	say(a, remember)
	awaitRecall(t, func() string { return say(b, question) })

	budget := c.get(t, "poddisruptionbudget", "preface").Get("spec")
	c.checkSelects(t, budget.Get("selector.matchLabels"))
	same(t, budget, "maxUnavailable", "1")
	c.install(t, "--reuse-values", "--set", "gateway.replicas=1,gateway.postgres.secret=")
	same(t, c.get(t, "poddisruptionbudgets"), "items", "[]")
}
