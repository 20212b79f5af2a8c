package main

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// The contenders.
const (
	nginx   = "nginx"
	lua     = "lua"
	preface = "preface"
)

const (
	prefixHeader = "X-Preface-Prefix"
	nginxHint    = "hint: sudo apt-get install nginx libnginx-mod-http-lua lua-cjson"
)

var (
	//go:embed nginx.conf
	nginxConf string
	//go:embed baseline.lua
	baselineLua []byte
)

// A lab starts contenders.
type lab struct {
	dir      string // scratch space
	binary   string // preface
	cpu      string // where proxies are pinned; "" leaves them free
	progress io.Writer
}

// A contender is a running proxy.
type contender struct {
	*process
	name, addr string
	rewrites   bool
}

// prepare builds a static preface in dir, unless one was given.
func (l *lab) prepare(ctx context.Context, dir string) (err error) {
	if l.binary == "" {
		l.binary = filepath.Join(dir, "preface")
		fmt.Fprintln(l.progress, "building preface")
		build := exec.CommandContext(ctx, "go", "build", "-o", l.binary, "github.com/preface/preface")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("build preface: %w\n%s", err, out)
		}
	}
	l.binary, err = filepath.Abs(l.binary)
	return err
}

// launch starts a contender in front of upstream, a host and port.
func (l *lab) launch(ctx context.Context, name, upstream string) (*contender, error) {
	dir, err := os.MkdirTemp(l.dir, name)
	if err != nil {
		return nil, err
	}
	c := &contender{name: name, rewrites: name != nginx}
	if c.addr, err = freeAddr(); err != nil {
		return nil, err
	}
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PREFACE_") })
	args := []string{l.binary, "serve", "--upstream", "http://" + upstream, "--listen", c.addr, "--admin", "127.0.0.1:0", "--data", filepath.Join(dir, "data")}
	if name != preface {
		if args, err = configureNginx(dir, c, upstream); err != nil {
			return nil, err
		}
		// Left alone, glibc returns each large buffer to the kernel and faults it in again.
		env = append(env, "MALLOC_TRIM_THRESHOLD_=4294967296", "MALLOC_MMAP_THRESHOLD_=33554432")
	}
	if l.cpu != "" {
		args = append([]string{"taskset", "-c", l.cpu}, args...)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = env
	if c.process, err = start(dir, cmd); err == nil {
		err = c.await(ctx, c.listening)
	}
	switch {
	case err == nil:
		return c, nil
	case name == preface:
		return nil, fmt.Errorf("start preface: %w", err)
	}
	return nil, fmt.Errorf("start %s: %w\n%s", name, err, nginxHint)
}

func (c *contender) listening() error {
	conn, err := net.Dial("tcp", c.addr)
	if err != nil {
		return err
	}
	return conn.Close()
}

// configureNginx writes nginx's files in dir and returns its command line.
func configureNginx(dir string, c *contender, upstream string) ([]string, error) {
	conf := fill(nginxConf, "@listen", c.addr, "@upstream", upstream)
	if c.rewrites {
		conf = strings.ReplaceAll(conf, "#lua ", "")
	}
	if err := os.WriteFile(filepath.Join(dir, "baseline.lua"), baselineLua, 0o600); err != nil {
		return nil, err
	}
	return []string{nginxPath(), "-e", "stderr", "-p", dir, "-c", "nginx.conf"}, os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(conf), 0o600)
}

func nginxPath() string {
	if path, err := exec.LookPath("nginx"); err == nil {
		return path
	}
	return "/usr/sbin/nginx" // on Debian, only root has sbin on PATH
}
