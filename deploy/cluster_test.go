//go:build linux

package deploy

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"
)

// A cluster is a real API server with its etcd. It has no controllers and no
// nodes: podOf and startPod do their part.
type cluster struct {
	tools
	namespace string
}

func startCluster(t *testing.T) cluster {
	c := cluster{need(t, "etcd", "kube-apiserver", "kubectl", "kustomize", "helm"), "default"}
	in := func(name string) string { return filepath.Join(c.home, name) }
	etcd, peer := "http://"+freeAddr(t), "http://"+freeAddr(t)
	c.start(t, "etcd", "--data-dir="+in("etcd"), "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)

	private, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	key := write(t, in("key"), string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(private)})))
	token, addr := rand.Text(), freeAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	c.start(t, "kube-apiserver", "--etcd-servers="+etcd, "--cert-dir="+in("certs"),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+port, "--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=192.0.2.0/24", "--token-auth-file="+write(t, in("tokens"), token+",test,test,system:masters\n"),
		"--service-account-key-file="+key, "--service-account-signing-key-file="+key, "--service-account-issuer=https://"+addr,
		"--disable-admission-plugins=ServiceAccount",
		"--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true")
	write(t, c.kubeconfig(), fmt.Sprintf(`
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: certs/apiserver.crt}}]
users: [{name: test, user: {token: %q}}]`, addr, token))
	eventually(t, func() error {
		_, err := c.try("", "kubectl", "get", "--raw=/readyz")
		return err
	})
	return c
}

// in makes a namespace that holds its pods to the restricted profile.
func (c cluster) in(t *testing.T, namespace string) cluster {
	c.namespace = namespace
	c.apply(t, fmt.Sprintf(`
apiVersion: v1
kind: Namespace
metadata:
  name: %s
  labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}`, namespace))
	return c
}

func (c cluster) kubectl(args ...string) []string {
	return append([]string{"kubectl", "--warnings-as-errors", "--namespace", c.namespace}, args...)
}

func (c cluster) apply(t *testing.T, manifest string) gjson.Result {
	t.Helper()
	return gjson.Parse(c.pipe(t, manifest, c.kubectl("apply", "--validate=strict", "-f", "-", "-o", "json")...))
}

func (c cluster) get(t *testing.T, what ...string) gjson.Result {
	t.Helper()
	return gjson.Parse(c.run(t, c.kubectl(append([]string{"get", "-o", "json"}, what...)...)...))
}

func (c cluster) secret(t *testing.T, name, key, value string) {
	t.Helper()
	c.run(t, c.kubectl("create", "secret", "generic", name, "--from-literal", key+"="+value)...)
}

// install installs or upgrades the chart, as the release "preface".
func (c cluster) install(t *testing.T, args ...string) string {
	t.Helper()
	return c.run(t, append([]string{"helm", "upgrade", "--install", "preface", "./helm", "--namespace", c.namespace}, args...)...)
}

// podOf creates a pod from a Deployment's template.
func (c cluster) podOf(t *testing.T, deployment string) gjson.Result {
	t.Helper()
	template := c.get(t, "deployment", deployment).Get("spec.template")
	return gjson.Parse(c.pipe(t, fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"generateName":"pod-","labels":%s},"spec":%s}`,
		template.Get("metadata.labels").Raw, template.Get("spec").Raw), c.kubectl("create", "-f", "-", "-o", "json")...))
}
