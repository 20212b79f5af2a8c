package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/preface/preface/config"
	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/keeper"
	"github.com/preface/preface/proxy/access"
)

// noConversations is a ledger that nothing has been written to.
type noConversations struct{}

func (noConversations) Erase(context.Context, memory.User, memory.Erasure) error   { return nil }
func (noConversations) Import(context.Context, memory.User, json.RawMessage) error { return nil }
func (noConversations) Export(context.Context, memory.User) (json.RawMessage, error) {
	return nil, nil
}

type port struct {
	t     *testing.T
	url   string
	vault memory.Vault
}

// open serves on loopback, whatever it tells the handler.
func open(t *testing.T, loopback bool, token config.Secret) port {
	cfg, v := &config.Config{}, memory.NewVolatileVault()
	k, err := keeper.New(v, noConversations{}, cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	page := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "page") })
	server := httptest.NewServer(Handler(Options{
		Metrics: page, Ready: func() bool { return true }, Rules: func() *access.Rules { return access.New(cfg, loopback) },
		Loopback: loopback, Token: func() config.Secret { return token }, Keeper: k, Private: map[string]http.Handler{"GET /{$}": page},
	}))
	t.Cleanup(func() { server.Close(); k.Close() })
	return port{t, server.URL, v}
}

// expect sends "METHOD TARGET", and wants a reply that starts with want, its status first.
func (p port) expect(line, body, want string, headers ...string) {
	p.t.Helper()
	method, target, _ := strings.Cut(line, " ")
	request, err := http.NewRequest(method, p.url+target, strings.NewReader(body))
	if err != nil {
		p.t.Fatal(err)
	}
	for _, h := range headers {
		name, value, _ := strings.Cut(h, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		p.t.Fatal(err)
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	if got := fmt.Sprintf("%d %s", response.StatusCode, reply); !strings.HasPrefix(got, want) {
		p.t.Errorf("%s %v:\n got %.300s\nwant %s", line, headers, got, want)
	}
}

func refusal(status int, code, message string) string {
	quoted, _ := json.Marshal(message)
	return fmt.Sprintf(`%d {"error":{"code":%q,"message":%s`, status, code, quoted[:len(quoted)-1])
}

func TestEveryRouteDoesItsJob(t *testing.T) {
	p := open(t, true, "")
	const (
		episode = `{"id":"e1","text":"I play the <cello>","time":"2026-05-08T11:00:00Z","conversation":"c","speaker":"Sam"`
		export  = `{"user":"sam","profile":{"name":"Sam"},"episodes":[` + episode + `}]}`
	)
	p.expect("GET /v1/users/sam/profile", "", `200 {"profile":{}}`)
	p.expect("PUT /v1/users/sam/profile/name", "\uFEFF"+`{"value":"Sam"}`+"\r\n", "204")
	p.expect("GET /v1/users/sam/profile", "", `200 {"profile":{"name":"Sam"}}`)
	p.expect("POST /v1/users/sam/episodes", `{"episodes":[`+strings.Replace(episode, "11:00:00Z", "13:00:00+02:00", 1)+`}]}`, `200 {"ids":["e1"]}`)
	p.expect("GET /v1/users/sam/recall?q=cello&k=1", "", `200 {"episodes":[`+episode+`,"score":`)
	p.expect("GET /v1/users/sam/recall?q=quicksort", "", `200 {"episodes":[]}`)
	p.expect("GET /v1/users/sam", "", "200 "+export)
	p.expect("GET /v1/users/sam?tenant=b", "", `200 {"user":"sam","tenant":"b","profile":{},"episodes":[]}`)
	p.expect("DELETE /v1/users/sam?tenant=b", "", "204")

	for _, path := range []string{"profile/name", "episodes/e1"} {
		p.expect("DELETE /v1/users/sam/"+path, "", "204")
		p.expect("DELETE /v1/users/sam/"+path, "", refusal(404, "not_found", ""))
	}
	p.expect("POST /v1/users/sam/import", export, "204")
	p.expect("GET /v1/users/sam", "", "200 "+export)
	p.expect("DELETE /v1/users/sam", "", "204")
	p.expect("GET /v1/users/sam", "", `200 {"user":"sam","profile":{},"episodes":[]}`)

	p.vault.Close()
	p.expect("GET /v1/users/sam", "", refusal(503, "store_failed", ""))
}

func TestAnImportWithAMalformedLedgerStoresNothing(t *testing.T) {
	p := open(t, true, "")
	for _, ledger := range []string{`[1]`, `{}`, `"text"`, `[{"key":"ab"}]`, `[{"key":"not hex"}]`} {
		p.expect("POST /v1/users/sam/import", `{"user":"sam","profile":{"a":"b"},"episodes":[{"text":"t"}],"ledger":`+ledger+`}`,
			refusal(400, "invalid_request", "ledger is not as an export has it"))
	}
	p.expect("GET /v1/users/sam", "", `200 {"user":"sam","profile":{},"episodes":[]}`)
}

func TestNamesMayHoldAnyCharacter(t *testing.T) {
	p := open(t, true, "")
	for _, name := range []string{"a/b", "/", "..", ".", "a/../b", "profile", "李 雷", "100%", "%2F", "a+b@c.d", "?#&", "😀"} {
		escaped, query := url.PathEscape(name), "?tenant="+url.QueryEscape(name)
		user := "/v1/users/" + escaped
		p.expect("PUT "+user+"/profile/"+escaped+query, `{"value":"v"}`, "204")
		p.expect("GET "+user+query, "", fmt.Sprintf(`200 {"user":%q,"tenant":%[1]q,"profile":{%[1]q:"v"}`, name))
		p.expect("POST "+user+"/episodes", fmt.Sprintf(`{"episodes":[{"text":"t","id":%q}]}`, name), "200")
		p.expect("DELETE "+user+"/episodes/"+escaped, "", "204")
	}
	p.expect("PUT /v1/users/sam/profile/ui/theme", `{"value":"dark"}`, "204")
	p.expect("GET /v1/users/sam/profile", "", `200 {"profile":{"ui/theme":"dark"}}`)
}

func TestAMistakeIsNamedAndChangesNothing(t *testing.T) {
	p := open(t, true, "")
	p.expect("PUT /v1/users/profile/profile/k", `{"value":"v"}`, "204")
	const user, unread = "/v1/users/profile", "the body cannot be read: "
	for body, want := range map[string]string{
		``:                        unread + "it ends before",
		`value=v`:                 unread + "it is not JSON at byte 1",
		`"v"`:                     unread + "it must be a JSON object",
		`{"value":7}`:             unread + `"value" has a JSON number where a string belongs`,
		`{"valeu":"v"}`:           unread + `unknown field "valeu"`,
		`{"value":"a"} {}`:        unread + "more follows",
		"{\"value\":\"caf\xe9\"}": unread + "it is not UTF-8",
		`{}`:                      "the value is missing",
	} {
		p.expect("PUT "+user+"/profile/k", body, refusal(400, "invalid_request", want))
	}
	for body, want := range map[string]string{
		`{}`:                                     `the body has no "episodes"`,
		`{"episodes":["a"]}`:                     unread + `"episodes" has a JSON string where an object belongs`,
		`{"episodes":[{"text":"a"},{"id":"b"}]}`: "episodes[1]: text is missing",
		`{"episodes":[{"text":"a","time":"8 May"}]}`: unread + "a time must be RFC 3339",
		`{"episodes":[{"text":"a","time":17}]}`:      unread + "a time must be RFC 3339",
	} {
		p.expect("POST "+user+"/episodes", body, refusal(400, "invalid_request", want))
	}
	p.expect("PUT "+user+"/profile/k", `{"value":"`+strings.Repeat("x", keeper.MaxValue+1)+`"}`, refusal(413, "too_large", "the value has 8193 bytes"))
	for _, line := range []string{"DELETE " + user + "?tenat=b", "DELETE " + user + "?tenant=&tenant=b", "DELETE " + user + "?tenant=%zz",
		"GET " + user + "/recall", "GET " + user + "/recall?q=a&k=0", "GET " + user + "/recall?q=a&k=101", "GET /v1/users/%FF"} {
		p.expect(line, "", refusal(400, "invalid_request", ""))
	}
	for _, path := range []string{"/v1/users//profile", user + "/", user + "/profile/", user + "/other", "/v1/users/"} {
		p.expect("DELETE "+path, "", refusal(404, "no_such_path", ""))
	}
	p.expect("DELETE "+user+"/profile", "", refusal(405, "method_not_allowed", "this path takes GET"))
	p.expect("GET "+user, "", `200 {"user":"profile","profile":{"k":"v"},"episodes":[]}`)
}

func TestOnlyTheOperatorReachesWhatIsPrivate(t *testing.T) {
	const right, wrong = "Authorization: bearer t0ken", "Authorization: Bearer other"
	for _, private := range []string{"GET /v1/users/sam", "GET /"} {
		p := open(t, false, "")
		p.expect(private, "", refusal(403, "api_off", ""), "Authorization: Bearer ")
		p.expect("GET /metrics", "", "200")
		for _, loopback := range []bool{true, false} {
			p = open(t, loopback, "t0ken")
			p.expect(private, "", refusal(401, "invalid_token", ""))
			p.expect(private, "", "401", wrong)
			p.expect(private, "", "200", right)
			p.expect("GET /readyz", "", "200")
		}
		p = open(t, true, "")
		p.expect(private, "", "200", "Origin: "+p.url)
		p.expect(private, "", refusal(403, "origin_not_allowed", ""), "Origin: https://example.com")
		p.expect(private, "", refusal(403, "origin_not_allowed", ""), "Origin: chrome-extension://abc")
		p.expect(private, "", refusal(403, "origin_not_allowed", ""), "Origin: file://")
		p.expect(private, "", refusal(403, "host_not_allowed", ""), "Host: example.com", "Origin: http://example.com")
	}
}
