package config

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/preface/preface/inject"
	"github.com/preface/preface/inject/jinja"
)

// env makes a getenv from names and values.
func env(pairs ...string) func(string) string {
	return func(name string) string {
		for pair := range slices.Chunk(pairs, 2) {
			if pair[0] == name {
				return pair[1]
			}
		}
		return ""
	}
}

func write(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func tryLoad(t *testing.T, text string, f Flags, vars ...string) (*Config, error) {
	t.Helper()
	f.Config = write(t, filepath.Join(t.TempDir(), "preface.yaml"), text)
	return Load(f, env(append(vars, "KEY", " sk-secret\n", "TOKEN", "t0ken")...))
}

func mustLoad(t *testing.T, text string, f Flags, vars ...string) *Config {
	t.Helper()
	cfg, err := tryLoad(t, text, f, vars...)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

// version is the version of the prompt that spec describes.
func version(t *testing.T, spec inject.Spec) string {
	t.Helper()
	if spec.Mark == "" {
		spec.Mark = "auto"
	}
	p, err := inject.Compile(spec)
	if err != nil {
		t.Fatal(err)
	}
	return p.Version()
}

func TestFlagsBeatTheEnvironmentBeatsTheFile(t *testing.T) {
	cfg := mustLoad(t, "upstream: http://file\nlisten: 127.0.0.1:1\nadmin: 127.0.0.1:2\ndata: state",
		Flags{Upstream: "http://flag"}, "PREFACE_UPSTREAM", "http://env", "PREFACE_LISTEN", "127.0.0.1:3")
	equal(t, "upstream", cfg.Routes[0].Upstream.URL.Host, "flag")
	equal(t, "listen", cfg.Listen, "127.0.0.1:3")
	equal(t, "admin", cfg.Admin, "127.0.0.1:2")
}

func TestPathsAreRelativeToTheFileButFlagsAreNot(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "etc/preface.yaml", "data: state\nprompt: {template: t/a.j2}")
	write(t, "etc/t/a.j2", `{% include "b.j2" %}`)
	write(t, "etc/t/b.j2", "B")
	write(t, "c.j2", "C")
	for f, want := range map[Flags]struct {
		data   string
		source jinja.Source
	}{
		{}:                             {"etc/state", jinja.Source{Name: "a.j2", Files: map[string]string{"a.j2": "{% include \"b.j2\" %}\n", "b.j2": "B\n"}}},
		{Data: "here", Prompt: "c.j2"}: {"here", jinja.Source{Name: "c.j2", Files: map[string]string{"c.j2": "C\n"}}},
	} {
		cfg, err := Load(f, env("PREFACE_CONFIG", "etc/preface.yaml", "PREFACE_UPSTREAM", "echo"))
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "data", filepath.ToSlash(cfg.Data), want.data)
		equal(t, "version", cfg.Routes[0].Policy.Prompt.Version(), version(t, inject.Spec{Template: want.source}))
	}
}

func TestTheDefaultDataFolderFollowsThePlatform(t *testing.T) {
	for _, c := range [][4]string{
		{"linux", "XDG_STATE_HOME", "/state", "/state/preface"},
		{"linux", "XDG_STATE_HOME", "relative", ""},
		{"linux", "HOME", "/me", "/me/.local/state/preface"},
		{"darwin", "HOME", "/me", "/me/Library/Application Support/preface"},
		{"windows", "LOCALAPPDATA", "/local", "/local/preface"},
	} {
		equal(t, c[0]+" "+c[1], (&loader{getenv: env(c[1], c[2])}).stateDir(c[0]), c[3])
	}
}

func TestScalarsKeepTheirWrittenText(t *testing.T) {
	cfg := mustLoad(t, `
prompt:
  role: yes
  task: 2024-01-01
  output: 1e3
  vars: {version: 1.10, zip: 007, hex: 0x1F, country: no, count: -3, quoted: "3", beta: True, none: ~, list: [1, a], map: {z: 1, a: off}}
tools: {mark: off}
cache: off`, Flags{Offline: true})
	s := jinja.String
	equal(t, "version", cfg.Routes[0].Policy.Prompt.Version(), version(t, inject.Spec{
		Role: "yes", Task: "2024-01-01", Output: "1e3", Mark: "off",
		Vars: map[string]jinja.Value{
			"version": s("1.10"), "zip": s("007"), "hex": s("0x1F"), "country": s("no"), "count": jinja.Int(-3), "quoted": s("3"),
			"beta": jinja.Bool(true), "none": s(""), "list": jinja.List(jinja.Int(1), s("a")),
			"map": jinja.Map([]string{"z", "a"}, []jinja.Value{jinja.Int(1), s("off")}),
		},
	}))
	equal(t, "cache", cfg.Routes[0].Policy.Cache, false)
}

func TestARouteOverridesFieldByField(t *testing.T) {
	cfg := mustLoad(t, `
routes:
  - name: a
    match: {prefix: claude/, api: [chat, "resp*"], model: gpt-*, header: {x-team: [red, blue]}}
    prompt: {output: O2, task: , vars: {b: 3}, task_in: user}
    tools: {unmarked: [y]}
    upstream: {timeouts: {idle: 1d}}
    bypass: []
upstream: {url: "https://api.openai.com", api_key_env: KEY, stream_usage: yes, timeouts: {connect: 1s}}
prompt: {role: R, output: O, task: T, vars: {a: 1, b: 2}, client_system: replace, rollout: new}
tools: {unmarked: x, deny: "rm*"}
bypass: {model: tiny}
identity: {user: "body:metadata.user_id"}`, Flags{})
	a, top := cfg.Routes[0], cfg.Routes[1]
	equal(t, "route's prompt", a.Policy.Prompt.Version(), version(t, inject.Spec{
		Role: "R", Output: "O2", ReplaceClient: true, TaskInUser: true, Unmarked: []string{"y"},
		Vars: map[string]jinja.Value{"a": jinja.Int(1), "b": jinja.Int(3)},
	}))
	equal(t, "top level's prompt", top.Policy.Prompt.Version(), version(t, inject.Spec{
		Role: "R", Output: "O", Task: "T", ReplaceClient: true, Unmarked: []string{"x"},
		Vars: map[string]jinja.Value{"a": jinja.Int(1), "b": jinja.Int(2)},
	}))
	equal(t, "timeouts", a.Upstream.Timeouts, Timeouts{time.Second, time.Hour, 24 * time.Hour})
	equal(t, "key", string(a.Upstream.APIKey), "sk-secret")
	equal(t, "user", a.User, []Source{{Body: "metadata.user_id"}})
	equal(t, "bypass", []int{len(a.Bypass), len(top.Bypass)}, []int{0, 1})
	equal(t, "names", []string{a.Name, top.Name, a.Match.Prefix, a.Policy.Rollout}, []string{"a", "default", "/claude", "new"})
	equal(t, "switches", []bool{
		a.Policy.StreamUsage, a.Policy.Hosted, a.Policy.Deny.Match("rmdir"), !a.OwnURL,
		a.Match.API.Match("responses"), !a.Match.API.Match("gemini"), a.Match.Model.Match("gpt-5"), a.Match.Header["X-Team"].Match("blue"),
	}, slices.Repeat([]bool{true}, 8))
}

func TestAKeyNeverFollowsARequestToAnotherURL(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	ca := write(t, filepath.Join(t.TempDir(), "ca.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	private := "api_key_env: KEY, headers: {x-org: acme}, ca_file: " + ca
	withURL := "upstream: {url: 'https://one/v1', " + private + "}\n"
	withoutURL := "upstream: {" + private + "}\n"
	route := func(upstream string) string {
		return "routes: [{name: a, match: {model: x}, upstream: " + upstream + "}]"
	}
	for _, c := range []struct {
		name, file, flag, host string
		kept                   bool
	}{
		{"route with another URL", withURL + route("https://two/v1"), "", "two", false},
		{"route with another path", withURL + route("{url: 'https://one/other'}"), "", "one", false},
		{"route with the same URL", withURL + route("https://one/v1/"), "", "one", true},
		{"route with no URL", withURL + route("{stream_usage: true}"), "", "one", true},
		{"flag with another URL", withURL, "https://two/v1", "two", false},
		{"flag with the same URL", withURL, "https://one/v1", "one", true},
		{"flag under a route's key", "upstream: https://one/v1\n" + route("{"+private+"}"), "https://two", "two", false},
		{"flag beside a route's URL", withURL + route("https://one/v1"), "https://two", "one", true},
		{"flag for a file with no URL", withoutURL, "https://two", "two", true},
		{"route in a file with no URL", withoutURL + route("https://three"), "https://two", "three", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			u := mustLoad(t, c.file, Flags{Upstream: c.flag}).Routes[0].Upstream
			equal(t, "host", u.URL.Host, c.host)
			equal(t, "key, headers, CA", []bool{u.APIKey != "", u.Headers["X-Org"] != "", u.RootCAs != nil}, []bool{c.kept, c.kept, c.kept})
			if c.kept {
				if _, err := server.Certificate().Verify(x509.VerifyOptions{Roots: u.RootCAs}); err != nil {
					t.Error(err)
				}
			}
		})
	}
}

func TestEchoNeedsNoKeyAndSaysThatItDroppedIt(t *testing.T) {
	cfg := mustLoad(t, "upstream: {url: 'https://one', api_key_env: UNSET}", Flags{Upstream: "echo"})
	equal(t, "echo", cfg.Routes[0].Upstream.Echo, true)
	equal(t, "warnings", cfg.Warnings, []string{"upstream.api_key_env is not used: --upstream names another URL than the file does"})
}

func TestOfflineNeedsNoKeysButKnowsAHostedUpstream(t *testing.T) {
	r := mustLoad(t, "listen: :80\nupstream: {url: 'https://api.openai.com:443', api_key_env: UNSET, ca_file: absent}\nclients: {token_env: UNSET}", Flags{Offline: true}).Routes[0]
	equal(t, "no upstream, hosted", []bool{r.Upstream == nil, r.Policy.Hosted}, []bool{true, true})
}

func TestBeyondLoopbackAKeyNeedsClients(t *testing.T) {
	const key = "upstream: {url: 'https://one', api_key_env: KEY}\n"
	for _, c := range []struct {
		listen, file string
		ok           bool
	}{
		{"localhost:1", key, true},
		{"[::1]:1", key, true},
		{"127.9.9.9:1", key, true},
		{":1", key, false},
		{"preface.internal:1", key, false},
		{":1", key + "clients: []", false},
		{":1", key + "clients: [{token_env: TOKEN}]", true},
		{":1", "upstream: https://me:pw@one", false},
		{":1", "upstream: {url: 'https://one', headers: {Authorization: x}}", false},
		{":1", "upstream: {url: 'https://one?api-version=1', headers: {X-Title: x}}", true},
	} {
		if _, err := tryLoad(t, c.file, Flags{Listen: c.listen}); (err == nil) != c.ok {
			t.Errorf("%s with %q: %v", c.listen, c.file, err)
		}
	}
}

func TestAnchorsAndMergeKeysWork(t *testing.T) {
	cfg := mustLoad(t, `
x-first: &first {role: &role R, output: O}
x-second: &second {output: loses, task: loses, tools: *role}
prompt:
  task: T
  <<: [*first, *second]`, Flags{Offline: true})
	equal(t, "version", cfg.Routes[0].Policy.Prompt.Version(), version(t, inject.Spec{Role: "R", Output: "O", Task: "T", Tools: "R"}))
}

func TestAFileWithNoSettingsIsValid(t *testing.T) {
	for _, text := range []string{"", "# nothing\n", "---\n", "prompt:\nturn:\n---\n"} {
		equal(t, "version", mustLoad(t, text, Flags{Upstream: "echo"}).Routes[0].Policy.Prompt.Version(), version(t, inject.Spec{}))
	}
}

func TestEncodingAndLineEndingsDoNotChangeTheVersion(t *testing.T) {
	crlf := func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(s string) string {
			encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf(s))
			return encoded
		}
	}
	files := map[string]string{"a.j2": "{{ role }}\n{% include 'b.j2' %}\n", "b.j2": "规则\n🙂\n"}
	want := version(t, inject.Spec{Role: "你好\nCafé\n", Template: jinja.Source{Name: "a.j2", Files: files}})
	for name, save := range map[string]func(string) string{
		"plain": strings.Clone, "CRLF": crlf, "BOM": func(s string) string { return "\uFEFF" + s },
		"UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
	} {
		dir := t.TempDir()
		for file, text := range files {
			write(t, filepath.Join(dir, file), save(text))
		}
		path := write(t, filepath.Join(dir, "preface.yaml"), save("prompt:\n  template: a.j2\n  role: |\n    你好\n    Café\n"))
		cfg, err := Load(Flags{Config: path, Offline: true}, env())
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		equal(t, name, cfg.Routes[0].Policy.Prompt.Version(), want)
	}
}

func TestSecretsPrintMasked(t *testing.T) {
	c := Client{Token: "sk-secret"}
	encoded, _ := json.Marshal(c)
	if s := fmt.Sprintf("%v %+v %#v %q %s", c, c, c, c.Token, encoded); strings.Contains(s, "sk-secret") {
		t.Error(s)
	}
}
