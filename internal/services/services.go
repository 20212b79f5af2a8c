// Package services starts real PostgreSQL and Redis servers for tests, each on
// a free loopback port with a password. A test is skipped if the server's
// programs are not on PATH, or fails if CI is "true".
package services

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// Password is every server's password.
const Password = "pw-of-the-test-server"

const startTimeout = time.Minute

// A Server is a running server, which stops when its test ends. Its methods are
// for the test's own goroutine.
type Server struct {
	// URL includes the password.
	URL string
	// Addr is the host and port.
	Addr string

	t       testing.TB
	dir     string
	account *syscall.SysProcAttr
	args    []string
	quit    os.Signal
	ready   func() error
	process *os.Process
	exited  chan struct{}
	created int // databases
}

// Postgres starts a PostgreSQL server with an empty database. The URL's role is a superuser.
func Postgres(t testing.TB) *Server {
	t.Helper()
	initdb, postgres := program(t, "initdb"), program(t, "postgres")
	s, port := newServer(t)
	s.account = unprivileged(t, s.dir)
	data, passwordFile := filepath.Join(s.dir, "data"), filepath.Join(s.dir, "password")
	s.check(os.WriteFile(passwordFile, []byte(Password), 0o644))
	out, err := s.command(initdb, "-D", data, "-U", "preface", "--pwfile", passwordFile,
		"-A", "scram-sha-256", "-E", "UTF8", "--locale", "C", "--no-sync").CombinedOutput()
	if err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	s.URL = s.postgresURL("postgres")
	s.args = []string{postgres, "-D", data, "-h", "127.0.0.1", "-p", port, "-k", "",
		"-c", "fsync=off", "-c", "dynamic_shared_memory_type=mmap", "-c", "max_connections=200"}
	s.quit = syscall.SIGQUIT // ends every session at once; the next start recovers as from a crash
	s.ready = func() error { return s.execute(`SELECT 1`) }
	s.Start()
	return s
}

func (s *Server) postgresURL(database string) string {
	return fmt.Sprintf("postgres://preface:%s@%s/%s?sslmode=disable", Password, s.Addr, database)
}

func (s *Server) execute(statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	conn, err := pgx.Connect(ctx, s.postgresURL("postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}

// Redis starts a Redis server, which keeps its data across Stop and Start.
func Redis(t testing.TB) *Server {
	t.Helper()
	redis := program(t, "redis-server")
	s, port := newServer(t)
	s.URL = fmt.Sprintf("redis://:%s@%s/0", Password, s.Addr)
	s.account = attached()
	s.args = []string{redis, "--bind", "127.0.0.1", "--port", port, "--requirepass", Password,
		"--dir", s.dir, "--save", "", "--appendonly", "yes", "--appendfsync", "no", "--databases", "256"}
	s.quit = os.Kill
	s.ready = func() error {
		conn, err := net.DialTimeout("tcp", s.Addr, startTimeout)
		if err != nil {
			return err
		}
		defer conn.Close()
		s.check(conn.SetDeadline(time.Now().Add(startTimeout)))
		fmt.Fprintf(conn, "AUTH %s\r\nPING\r\n", Password)
		_, err = fmt.Fscanf(conn, "+OK\n+PONG\n")
		return err
	}
	s.Start()
	return s
}

// Database returns the URL of another empty database on the server, which is
// much quicker to get than another server.
func (s *Server) Database() string {
	s.t.Helper()
	s.created++
	n := strconv.Itoa(s.created)
	if strings.HasPrefix(s.URL, "redis:") {
		return strings.TrimSuffix(s.URL, "0") + n
	}
	s.check(s.execute(`CREATE DATABASE test` + n))
	return s.postgresURL("test" + n)
}

// program returns the real path of a program, beside which it finds its files.
func program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	need(t, err)
	return path
}

// NeedVectors ends t, as a missing program would, unless this PostgreSQL has pgvector to install.
func (s *Server) NeedVectors(t testing.TB) {
	t.Helper()
	need(t, s.execute(`BEGIN; CREATE EXTENSION IF NOT EXISTS vector; ROLLBACK`))
}

func need(t testing.TB, err error) {
	t.Helper()
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}

func newServer(t testing.TB) (s *Server, port string) {
	t.Helper()
	s = &Server{t: t}
	// Not t.TempDir, which another account cannot enter.
	dir, err := os.MkdirTemp("", "preface-service-")
	s.check(err)
	t.Cleanup(func() {
		s.Stop()
		s.check(os.RemoveAll(dir))
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	s.dir, s.Addr = dir, listener.Addr().String()
	s.check(listener.Close())
	return s, strings.TrimPrefix(s.Addr, "127.0.0.1:")
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *Server) command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.SysProcAttr = s.dir, s.account
	return cmd
}

// Start starts a stopped server again, on the same port and data, and waits until it answers.
func (s *Server) Start() {
	s.t.Helper()
	if s.process != nil {
		return
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	s.check(err)
	defer log.Close()
	cmd, exited := s.command(s.args...), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	s.check(cmd.Start())
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // it ends by a signal
		close(exited)
	}()
	for limit := time.After(startTimeout); ; {
		if err = s.ready(); err == nil {
			return
		}
		select {
		case <-time.After(10 * time.Millisecond):
			continue
		case <-exited:
		case <-limit:
		}
		out, _ := os.ReadFile(log.Name())
		s.t.Fatalf("%s did not start: %v\n%s", s.args[0], err, out)
	}
}

// Stop ends the server abruptly, and waits until it has gone.
func (s *Server) Stop() {
	if s.process != nil {
		_ = s.process.Signal(s.quit) // it may have gone already
		<-s.exited
		s.process = nil
	}
}
