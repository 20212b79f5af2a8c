//go:build linux

package deploy

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheChartRefusesValuesThatWouldLoseData(t *testing.T) {
	t.Parallel()
	x := need(t, "helm")
	x.run(t, "helm", "lint", "--strict", "./helm", "--set-file", "gateway.config="+exampleConfig)
	const (
		echo      = "upstream: echo\n"
		noCapture = echo + "memory: {capture: off}\n"
		noClaim   = "gateway.persistence.enabled=false"
		erased    = "a reschedule would erase the memory"
	)
	for _, c := range []struct{ name, config, set, refusal string }{
		{"replicas alone", echo, "gateway.replicas=2", "several replicas need PostgreSQL"},
		{"replicas with only Redis", noCapture, "gateway.replicas=2,gateway.redis.secret=r", "several replicas need PostgreSQL"},
		{"replicas with PostgreSQL", echo, "gateway.replicas=2,gateway.postgres.secret=p," + noClaim, ""},
		{"default memory with no claim", echo, noClaim, erased},
		{"memory with only Redis", echo, noClaim + ",gateway.redis.secret=r", erased},
		{"no memory, no claim", noCapture, noClaim, ""},
		{"the same in quotes, from Windows", "\ufeffupstream: echo\r\nmemory: {capture: 'off'}\r\n", noClaim, ""},
		{"a route that inherits no memory", noCapture + "routes: [{name: a, match: {prefix: /a}}]", noClaim, ""},
		{"a route that captures", noCapture + "routes: [{name: a, match: {prefix: /a}, memory: {capture: all}}]", noClaim, `route "a"`},
		{"a lone route without brackets", noCapture + "routes: {name: a, match: {prefix: /a}, memory: {capture: all}}", noClaim, `route "a"`},
		{"extraction", echo + "memory: {capture: off, extract: {model: m}}", noClaim, erased},
		{"no config", "", "gateway.replicas=1", "--set-file gateway.config"},
		{"a path for a config", "preface.yaml", "gateway.replicas=1", "--set-file"},
		{"a misspelt value", echo, "gateway.replicaCount=2", "replicaCount"},
		{"a value of the wrong type", echo, "gateway.replicas=two", "replicas"},
		{"injection with no API for it", echo, "injection.enabled=true", "needs MutatingAdmissionPolicy"},
	} {
		config := write(t, filepath.Join(x.home, "preface.yaml"), c.config)
		_, err := x.try("", "helm", "template", "./helm", "--set-file", "gateway.config="+config, "--set", c.set)
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.refusal)
		}
	}
}

func TestTheChartPrefersTheStablePolicyAPI(t *testing.T) {
	t.Parallel()
	out := need(t, "helm").run(t, "helm", "template", "./helm", "--set", "gateway.enabled=false,injection.enabled=true", "--api-versions",
		"admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy,admissionregistration.k8s.io/v1/MutatingAdmissionPolicy")
	contains(t, out, "/v1\nkind: MutatingAdmissionPolicy\n", "/v1\nkind: MutatingAdmissionPolicyBinding\n")
}

func TestTheGatewayLeavesTheSidecarsConfigMapAlone(t *testing.T) {
	t.Parallel()
	out := need(t, "helm").run(t, "helm", "template", "preface", "./helm", "--set-file", "gateway.config="+exampleConfig)
	made := regexp.MustCompile(`(?s)kind: ConfigMap\n.*?\n  name: (\S+)`).FindStringSubmatch(out)
	if made == nil || made[1] == "preface" {
		t.Fatalf("the gateway's ConfigMap is %q", made)
	}
	contains(t, out, "configMap: {name: "+made[1]+"}")
}
