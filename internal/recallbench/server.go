package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/preface/preface/memory"
)

// patience is the longest wait for a server to start, answer or stop.
const patience = time.Minute

// A lab is what the measurements share.
type lab struct {
	binary   string
	stores   []store
	run      string // starts each user's id, so that a database's own users are left alone
	upstream *httptest.Server
	received atomic.Pointer[[]byte] // the last body that upstream got
	progress io.Writer
}

type store struct {
	name  string
	flags []string
}

func postgresStore(url string) store { return store{"PostgreSQL", []string{"--postgres", url}} }

func newLab(ctx context.Context, dir, binary, postgres string, progress io.Writer) (*lab, error) {
	if binary == "" {
		binary = filepath.Join(dir, "preface")
		build := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/preface/preface")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := build.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("build preface: %w\n%s", err, out)
		}
	}
	l := &lab{binary: binary, run: "bench-" + rand.Text()[:8], progress: progress}
	l.stores = []store{{"SQLite", []string{"--data", filepath.Join(dir, "data")}}}
	if postgres != "" {
		l.stores = append(l.stores, postgresStore(postgres))
	}
	l.upstream = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short one fails the check of what was sent
		l.received.Store(&body)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"id":"c","object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant","content":"Noted."},"finish_reason":"stop"}]}`)
	}))
	return l, nil
}

// A server is a running preface.
type server struct {
	proxy, admin string // base URLs
	stop         func()
}

var client = &http.Client{Timeout: patience, Transport: &http.Transport{}}

func (l *lab) start(ctx context.Context, st store) (*server, error) {
	addrs, err := freeAddrs()
	if err != nil {
		return nil, err
	}
	// It outlives ctx, so that an interrupted run can still forget its users.
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	cmd := exec.CommandContext(life, l.binary, append([]string{"serve", "--upstream", l.upstream.URL, "--listen", addrs[0], "--admin", addrs[1]}, st.flags...)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PREFACE_") })
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, patience
	var output []byte
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		var err error
		output, err = cmd.CombinedOutput()
		output = fmt.Append(output, err)
	}()
	s := &server{"http://" + addrs[0], "http://" + addrs[1], func() { cancel(); <-exited }}
	for deadline := time.After(patience); ; {
		if _, err := send(ctx, http.MethodGet, s.admin+"/readyz", "", nil); err == nil {
			return s, nil
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-exited:
		case <-deadline:
		case <-ctx.Done():
		}
		s.stop()
		return nil, fmt.Errorf("preface did not start on %s:\n%s", st.name, output)
	}
}

func freeAddrs() (addrs [2]string, err error) {
	for i := range addrs {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return addrs, err
		}
		defer l.Close()
		addrs[i] = l.Addr().String()
	}
	return addrs, nil
}

// send makes a request, for user if there is one, and returns the body of a 2xx reply.
func send(ctx context.Context, method, url, user string, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if user != "" {
		req.Header.Set("X-Preface-User", user)
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", method, req.URL.Path, resp.Status, reply)
	}
	return reply, err
}

type episodeList struct {
	Episodes []memory.Episode `json:"episodes"`
}

func (s *server) add(ctx context.Context, user string, episodes []memory.Episode) error {
	for batch := range slices.Chunk(episodes, 1000) {
		body, err := json.Marshal(episodeList{batch})
		if err != nil {
			return err
		}
		if _, err := send(ctx, http.MethodPost, s.admin+"/v1/users/"+user+"/episodes", "", body); err != nil {
			return err
		}
	}
	return nil
}

// recall returns the ids of the best ten episodes.
func (s *server) recall(ctx context.Context, user, text string) ([]string, error) {
	body, err := send(ctx, http.MethodGet, s.admin+"/v1/users/"+user+"/recall?k=10&q="+url.QueryEscape(text), "", nil)
	if err != nil {
		return nil, err
	}
	var list episodeList
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, err
	}
	ids := make([]string, len(list.Episodes))
	for i, e := range list.Episodes {
		ids[i] = e.ID
	}
	return ids, nil
}

// forget deletes users, even after an interrupt, and adds any failure to *err.
func (s *server) forget(ctx context.Context, err *error, users ...string) {
	for _, user := range users {
		if _, failed := send(context.WithoutCancel(ctx), http.MethodDelete, s.admin+"/v1/users/"+user, "", nil); failed != nil {
			*err = errors.Join(*err, failed)
			return
		}
	}
}
