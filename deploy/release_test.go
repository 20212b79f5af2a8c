//go:build linux

package deploy

import (
	"crypto/x509"
	"debug/elf"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/preface/preface/config"
)

func TestRelease(t *testing.T) {
	t.Parallel()
	x := need(t, "crane", "tar", "sha256sum")
	dist := t.TempDir()
	release := exec.Command("go", "run", "./internal/release", "--version=v1.2.3", "--platforms=linux/amd64,linux/arm64", "--out="+dist)
	release.Dir = ".."
	if out, err := release.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	t.Run("an archive matches its checksum and serves", func(t *testing.T) {
		name, dir := "preface_v1.2.3_linux_"+runtime.GOARCH, t.TempDir()
		contains(t, x.run(t, "env", "-C", dist, "sha256sum", "--check", "--strict", "SHA256SUMS"), name+".tar.gz: OK")
		x.run(t, "tar", "-xf", filepath.Join(dist, name+".tar.gz"), "-C", dir)
		binary := filepath.Join(dir, name, "preface")
		contains(t, x.run(t, binary, "version"), "preface v1.2.3 ")
		s := serve(t, x.command([]string{binary, "serve", "--upstream=echo", "--listen=127.0.0.1:0", "--admin=127.0.0.1:0"}))
		contains(t, s.call(t, "http://127.0.0.1:8484/v1/chat/completions", hello, "X-Preface-Task", "Close ticket 7."), "Close ticket 7.")
		s.stop(t)
	})

	registry := freeAddr(t)
	image := registry + "/preface:v1.2.3"
	x.start(t, "crane", "registry", "serve", "--address", registry)
	eventually(t, func() error {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+registry+"/v2/", nil)
		_, err := fetch(req)
		return err
	})
	x.run(t, "crane", "push", "--index", filepath.Join(dist, "image"), image)
	x.run(t, "crane", "validate", "--remote", image)
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		t.Run("the image for "+arch, func(t *testing.T) {
			root := t.TempDir()
			x.pipe(t, x.run(t, "crane", "export", "--platform=linux/"+arch, image, "-"), "tar", "-xf", "-", "-C", root)
			checkFiles(t, root, machine)
			c := decode[v1.ConfigFile](t, x.run(t, "crane", "config", "--platform=linux/"+arch, image)).Config
			checkAgainstDockerfile(t, c)
			if arch == runtime.GOARCH {
				runImage(t, root, c)
			}
		})
	}
}

func checkFiles(t *testing.T, root string, machine elf.Machine) {
	binary, err := elf.Open(filepath.Join(root, "preface"))
	must(t, err)
	defer binary.Close()
	if binary.Machine != machine || binary.Section(".interp") != nil {
		t.Errorf("the binary is for %v, or is not static", binary.Machine)
	}
	roots := read(t, filepath.Join(root, "etc/ssl/certs/ca-certificates.crt"))
	if !x509.NewCertPool().AppendCertsFromPEM([]byte(roots)) || strings.Count(roots, "BEGIN CERTIFICATE") < 50 {
		t.Error("the image lacks the public roots")
	}
}

func checkAgainstDockerfile(t *testing.T, c v1.Config) {
	list := func(words []string) string {
		text, _ := json.Marshal(words)
		return strings.ReplaceAll(string(text), `","`, `", "`)
	}
	got := []string{
		"USER " + c.User,
		"ENV " + strings.Join(c.Env, "\nENV "),
		"VOLUME " + strings.Join(slices.Sorted(maps.Keys(c.Volumes)), " "),
		"EXPOSE " + strings.ReplaceAll(strings.Join(slices.Sorted(maps.Keys(c.ExposedPorts)), " "), "/tcp", ""),
		fmt.Sprintf("HEALTHCHECK --interval=%v %s %s", c.Healthcheck.Interval, c.Healthcheck.Test[0], list(c.Healthcheck.Test[1:])),
		"ENTRYPOINT " + list(c.Entrypoint),
		"CMD " + list(c.Cmd),
	}
	_, stage, _ := strings.Cut(read(t, "Dockerfile"), "FROM scratch\n")
	if want := regexp.MustCompile(`(?m)^(#|COPY).*\n`).ReplaceAllString(stage, ""); strings.Join(got, "\n")+"\n" != want {
		t.Errorf("the image has\n%s\nand the Dockerfile\n%s", strings.Join(got, "\n"), want)
	}
}

// runImage starts the image's command. As root, it does so in a chroot and as the
// image's user, who can write only the volume.
func runImage(t *testing.T, root string, c v1.Config) {
	confined := os.Geteuid() == 0
	_, port, _ := strings.Cut(freeAddr(t), ":")
	env := anyPort.Replace(strings.ReplaceAll(strings.Join(c.Env, "\n"), adminPort, port))
	command := func(args ...string) *exec.Cmd {
		cmd := &exec.Cmd{Path: filepath.Join(root, args[0]), Args: args, Dir: "/", Env: strings.Fields(strings.ReplaceAll(env, "=/", "="+root+"/"))}
		if confined {
			var user syscall.Credential
			_, err := fmt.Sscanf(c.User, "%d:%d", &user.Uid, &user.Gid)
			must(t, err)
			cmd.Path, cmd.Env, cmd.SysProcAttr = args[0], strings.Fields(env), &syscall.SysProcAttr{Chroot: root, Credential: &user}
		}
		return cmd
	}
	// What the kernel shows a container with a limit of 1000 MB.
	write(t, filepath.Join(root, "proc/self/cgroup"), "0::/\n")
	write(t, filepath.Join(root, "proc/self/mountinfo"), "30 20 0:26 / /sys/fs/cgroup ro - cgroup2 cgroup rw\n")
	write(t, filepath.Join(root, "sys/fs/cgroup/memory.max"), "1000000000\n")
	must(t, os.Chmod(root, 0o755))

	s := serve(t, command(slices.Concat(c.Entrypoint, c.Cmd, []string{"--upstream=echo"})...))
	if config.Loopback(s.Proxy) || config.Loopback(s.Admin) {
		t.Errorf("a published port would not reach %s and %s", s.Proxy, s.Admin)
	}
	contains(t, s.call(t, "http://preface:8484/v1/chat/completions", hello, "X-Preface-Task", "Close ticket 7."), "Close ticket 7.")
	if confined {
		contains(t, s.call(t, "http://preface:8485/metrics", ""), "\ngo_gc_gomemlimit_bytes 8e+08\n")
	}
	probe := c.Healthcheck.Test[1:]
	if out, err := command(probe...).CombinedOutput(); err != nil {
		t.Errorf("the probe fails while preface serves: %v\n%s", err, out)
	}
	s.stop(t)
	if command(probe...).Run() == nil {
		t.Error("the probe passes after preface has stopped")
	}
	if files, err := os.ReadDir(filepath.Join(root, "data")); len(files) == 0 {
		t.Errorf("nothing was written to the volume (%v)", err)
	}
}
