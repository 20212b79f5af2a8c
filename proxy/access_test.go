package proxy

import (
	"fmt"
	"net"
	"strings"
	"testing"
)

func TestLoopbackPortsRefuseForeignHostsAndWebPages(t *testing.T) {
	h := start(t, "upstream: echo\nallowed_hosts: ['*.internal']\nallowed_origins: ['https://chat.example.com']")
	for header, want := range map[string]int{
		"Host: localhost:1":                       200,
		"Host: LOCALHOST.":                        200,
		"Host: [::1]:8484":                        200,
		"Host: 127.0.0.2":                         200,
		"Host: preface.internal:8484":             200,
		"Host: example.com":                       403,
		"Host: localhost.example.com":             403,
		"Host: 127.0.0.1.example.com":             403,
		"Origin: https://chat.example.com":        200,
		"Origin: app://obsidian.md":               200,
		"Origin: vscode-webview://a":              200,
		"Origin: file://":                         200,
		"Origin: https://chat.example.com.b.test": 403,
		"Origin: HTTP://example.com":              403,
		"Origin: http://localhost:3000":           403,
		"Origin: null":                            403,
	} {
		equal(t, "proxy, "+header, h.post(chatPath, question, header).status, want)
		equal(t, "admin, "+header, h.at(h.AdminAddr(), "GET", "/healthz", "", header).status, want)
	}
}

func TestAnAllowedOriginGetsWorkingCORS(t *testing.T) {
	const origin = "https://chat.example.com"
	h, p := stage(t, "allowed_origins: ['"+origin+"']", "clients: [{token_env: TOKEN_A}]")
	for _, addr := range []net.Addr{h.Addr(), h.AdminAddr()} {
		got := h.at(addr, "OPTIONS", chatPath, "", "Origin: "+origin, "Access-Control-Request-Method: POST", "Access-Control-Request-Headers: authorization")
		equal(t, "preflight", got.status, 204)
		equal(t, "origin", got.header.Get("Access-Control-Allow-Origin"), origin)
		equal(t, "headers", got.header.Get("Access-Control-Allow-Headers"), "authorization")
	}
	refused := h.post(chatPath, question, "Origin: "+origin)
	equal(t, "a refusal", fmt.Sprint(refused.status, refused.header["Access-Control-Allow-Origin"]), "401 ["+origin+"]")

	client := h.dial().send(post(chatPath, question, "Origin: "+origin, "Authorization: Bearer token-a"))
	provider := p.accept()
	equal(t, "Origin sent", provider.request().header.Get("Origin"), "")
	provider.send(response("200 OK", answer, "Access-Control-Allow-Origin: *"))
	got := client.reply()
	equal(t, "origins", fmt.Sprint(got.header["Access-Control-Allow-Origin"], got.header["Vary"]), "["+origin+"] [Origin]")
}

func TestOnlyClientsGetInAndTheirTokensGoNoFurther(t *testing.T) {
	for _, key := range []string{"", ", api_key_env: PROVIDER_KEY"} {
		up := newRecorder(t)
		h := start(t, "upstream: {url: "+up.URL+key+"}\nclients: [{token_env: TOKEN_A, tenant: a}, {token_env: TOKEN_B, tenant: b}]")
		for _, path := range []string{chatPath, "/v1/embeddings"} {
			for _, header := range []string{"X-None: 1", "Authorization: Bearer ", "Authorization: Bearer token-", "X-Api-Key: provider-secret"} {
				h.post(path, question, header).is(t, 401, "invalid_api_key")
			}
			equal(t, "requests upstream", len(up.got), 0)
			for _, c := range [][2]string{
				{"", "Authorization: Bearer token-a"}, {"", "x-api-key: token-b"}, {"", "api-key: token-a"},
				{"", "x-goog-api-key: token-a"}, {"&k%65y=token%2Db", "X-None: 1"}, {"&key=token-a", "Authorization: Bearer token-a"},
			} {
				equal(t, "status", h.post(path+"?alt=sse"+c[0], question, c[1]).status, 200)
				got := up.next()
				equal(t, "target", got.target, path+"?alt=sse")
				equal(t, "token sent", strings.Contains(fmt.Sprint(got.header), "token-"), false)
				equal(t, "provider key sent", strings.Contains(fmt.Sprint(got.header), "provider-secret"), key != "")
			}
		}
	}
}

func TestAHeldKeyReplacesEveryCredentialAndAClientsOwnPassesThrough(t *testing.T) {
	up := newRecorder(t)
	theirs := []string{"Authorization: Bearer theirs", "X-Api-Key: theirs", "Api-Key: theirs", "X-Goog-Api-Key: theirs", "X-Org: theirs"}
	start(t, "upstream: "+up.URL).get("/v1/models?key=theirs", theirs...)
	equal(t, "passed through", strings.Count(fmt.Sprint(up.next()), "theirs"), 6)

	h := start(t, "upstream: {url: "+up.URL+", api_key_env: PROVIDER_KEY, headers: {x-org: ours}}")
	h.get("/v1/models?key=theirs", append(theirs, "Anthropic-Version: 2023-06-01")...)
	got := up.next()
	equal(t, "left over", strings.Count(fmt.Sprint(got), "theirs"), 0)
	equal(t, "ours", got.header.Get("X-Api-Key")+" "+got.header.Get("X-Org"), "provider-secret ours")
}

func TestBeyondLoopback(t *testing.T) {
	h := start(t, "upstream: echo")
	h.loopback = false // as if bound to every interface, without being reachable there
	h.Reload(load(t, "upstream: echo"), nil)
	equal(t, "any Host", h.post(chatPath, question, "Host: preface.example.com").status, 200)
	equal(t, "a stranger naming a user", h.post(chatPath, question, "X-Preface-User: sam").status, 401)

	h.Reload(load(t, "upstream: {url: "+newRecorder(t).URL+", api_key_env: PROVIDER_KEY}"), nil)
	h.shows("preface_config_last_reload_successful 0")

	h.Reload(load(t, "upstream: echo\nclients: [{token_env: TOKEN_A}]"), nil)
	equal(t, "a client naming a user", h.post(chatPath, question, "X-Preface-User: sam", "X-Api-Key: token-a").status, 200)
}
