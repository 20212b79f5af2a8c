//go:build unix

package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/text/encoding/unicode"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"preface": func() { os.Exit(Main(os.Getenv("LINKED_VERSION"), os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) },
		"post":    post,
	})
}

func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(e *testscript.Env) error {
			e.Setenv("HOME", filepath.Join(e.WorkDir, "home"))
			e.Setenv("EXAMPLES", examples)
			e.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"mock": mock, "await": await, "utf16": saveUTF16},
	})
}

// post URL FILE [NAME:VALUE...] stands in for an SDK and prints the reply.
// {VAR} in an argument is replaced from its own environment.
func post() {
	args := os.Args[1:]
	for i := range args {
		args[i] = os.Expand(strings.ReplaceAll(args[i], "{", "${"), os.Getenv)
	}
	check := func(err error) {
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
	body, err := os.Open(args[1])
	check(err)
	request, err := http.NewRequest(http.MethodPost, args[0], body)
	check(err)
	request.Header.Set("Content-Type", "application/json")
	for _, h := range args[2:] {
		name, value, _ := strings.Cut(h, ":")
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	check(err)
	defer response.Body.Close()
	fmt.Println(response.StatusCode)
	_, err = io.Copy(os.Stdout, response.Body)
	check(err)
}

// mock NAME starts a provider at $NAME that answers with what it got, and saves
// the body as NAME.body. Asked with X-Hold, it answers once that file exists;
// with X-Drop, it hangs up.
func mock(ts *testscript.TestScript, _ bool, args []string) {
	name, dir := args[0], ts.MkAbs(".")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if err := os.WriteFile(filepath.Join(dir, name+".body"), body, 0o600); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
		if r.Header.Get("X-Drop") != "" {
			panic(http.ErrAbortHandler)
		}
		for hold := r.Header.Get("X-Hold"); hold != "" && r.Context().Err() == nil; time.Sleep(5 * time.Millisecond) {
			if _, err := os.Stat(filepath.Join(dir, hold)); err == nil {
				break
			}
		}
		key := r.Header.Get("Authorization") + r.Header.Get("X-Api-Key") + r.Header.Get("Api-Key")
		fmt.Fprintf(w, "%s %s [%s]\n%s\n", name, r.URL.Path, key, body)
	}))
	ts.Defer(server.Close)
	ts.Setenv(name, server.URL)
}

// await FILE PATTERN [VAR] waits until another process has written PATTERN, and
// sets VAR to its first group.
func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[1])
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		text, _ := os.ReadFile(ts.MkAbs(args[0]))
		if m := pattern.FindSubmatch(text); m != nil {
			if len(args) > 2 {
				ts.Setenv(args[2], string(m[1]))
			}
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("%s never matched:\n%s", args[0], text)
		}
	}
}

// utf16 FILE saves FILE again as Windows PowerShell would.
func saveUTF16(ts *testscript.TestScript, _ bool, args []string) {
	text, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(ts.ReadFile(args[0]))
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
}
