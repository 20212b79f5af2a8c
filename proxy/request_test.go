package proxy

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

func padded(size int) string {
	return `{"model":"m","messages":[{"role":"user","content":"` + strings.Repeat("a", size) + `"}]}`
}

func TestNoSpellingOfAChatRequestGetsRoundTheRewrite(t *testing.T) {
	h, up := record(t)
	for _, request := range []string{
		post(chatPath, question),
		post("//v1//chat/./completions/", question),
		post("/v1/chat/%63ompletions?x=/y", question),
		post("/v1/models/../chat/completions#/models", question),
		post("http://localhost/v1/chat/completions", question),
		head("PUT", chatPath, length(len(question))) + question,
		head("GET", chatPath, length(len(question))) + question,
		head("POST", chatPath, "Transfer-Encoding: chunked") + chunk(question[:9]) + chunk(question[9:]) + chunk(""),
		post(chatPath, question, "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AA"),
	} {
		equal(t, "status", h.dial().send(request).reply().status, 200)
		got := up.next()
		contains(t, request, got.body, role)
		equal(t, "Upgrade", got.header.Get("Upgrade"), "")
	}
	equal(t, "Requests", h.Requests(), 9)
}

func TestPathQueryAndBodyOfOtherRequestsAreUntouched(t *testing.T) {
	h, up := record(t)
	const target = "/v1//files/a%2Fb/../c?b=%zz&a=1+2&&u=http://x"
	h.dial().send(post(target, "{ not json", "Content-Encoding: lz4")).reply()
	got := up.next()
	equal(t, "target", got.target, target)
	equal(t, "body", got.body, "{ not json")
	equal(t, "Content-Encoding", got.header.Get("Content-Encoding"), "lz4")
	equal(t, "Requests", h.Requests(), 0)
}

func TestHeadersAreNeitherInventedNorCarriedPastTheirHop(t *testing.T) {
	names := func(m message) string { return strings.Join(slices.Sorted(maps.Keys(m.header)), " ") }
	for path, added := range map[string]string{chatPath: " X-Preface-Prefix X-Preface-Prompt", "/v1/embeddings": ""} {
		h, p := stage(t, `identity: {user: ["header:X-Staff-Id"]}`)
		client := h.dial().send(post(path, question, "connection: keep-alive, x-hop", "X-Hop: 1", "Keep-Alive: 5", "TE: trailers",
			"Proxy-Authorization: Basic eA==", "x-preface-task: t", "X-Staff-Id: 7", "Cookie: b=2;a", "x-twice: 1", "X-Twice: 2"))
		provider := p.accept()
		sent := provider.request()
		equal(t, "headers sent", names(sent), "Content-Length Cookie X-Twice")
		equal(t, "Cookie", sent.header.Get("Cookie"), "b=2;a")
		equal(t, "X-Twice", strings.Join(sent.header["X-Twice"], ","), "1,2")

		provider.send(response("200 OK", answer, "Connection: close, X-Hop", "X-Hop: 1", "Keep-Alive: 5", `Alt-Svc: h3=":443"`,
			"Date: Fri, 01 Jan 2027 00:00:00 GMT", "Set-Cookie: a=1; Path=/a", "Set-Cookie: a=2; Path=/b"))
		got := client.reply()
		equal(t, "headers received", names(got), "Content-Length Date Set-Cookie"+added)
		equal(t, "Date", got.header.Get("Date"), "Fri, 01 Jan 2027 00:00:00 GMT")
		equal(t, "cookies", len(got.header["Set-Cookie"]), 2)
	}
}

func TestBigHeadersPassBothWays(t *testing.T) {
	h, p := stage(t)
	up, down := strings.Repeat("u", 60<<10), strings.Repeat("d", 200<<10)
	client := h.dial().send(post(chatPath, question, "X-Big: "+up))
	provider := p.accept()
	equal(t, "sent", provider.request().header.Get("X-Big"), up)
	provider.send(response("200 OK", answer, "X-Big: "+down))
	got := client.reply()
	equal(t, "received", got.header.Get("X-Big"), down)
	equal(t, "body", got.body, answer)

	client.send(post(chatPath, question, "X-Big: "+down)).reply().is(t, 431, "headers_too_large")
}

func TestCompressedRequestsAreRewrittenAndSentPlain(t *testing.T) {
	h, up := record(t, "limits: {body: 64KiB}")
	for name := range compressors {
		encoding := "Content-Encoding: " + strings.ToUpper(name)
		equal(t, name, h.post(chatPath, compress(name, question), encoding, "Content-MD5: eA==").status, 200)
		got := up.next()
		contains(t, name, got.body, role)
		equal(t, "stale headers", got.header.Get("Content-Encoding")+got.header.Get("Content-MD5"), "")

		h.post(chatPath, compress(name, padded(1<<20)), encoding).is(t, 413, "request_too_large")
		h.post(chatPath, compress(name, question)[:30], encoding).is(t, 400, "invalid_encoding")
	}
	h.post(chatPath, question, "Content-Encoding: lz4").is(t, 415, "unsupported_encoding")
	h.post(chatPath, question, "Content-Encoding: identity", "Content-Encoding: gzip").is(t, 415, "unsupported_encoding")
	equal(t, "requests upstream", len(up.got), 0)
}

func TestABypassedRequestGoesAsItCame(t *testing.T) {
	h, up := record(t, `bypass: [{header: {X-Task: "?*"}}]`)
	body := compress("gzip", streamed)
	got := h.post(chatPath, body, "Content-Encoding: gzip", "X-Task: title", "Accept-Encoding: br")
	equal(t, "X-Preface-Prompt", got.header.Get("X-Preface-Prompt"), "")
	sent := up.next()
	equal(t, "body", sent.body, body)
	equal(t, "encodings", sent.header.Get("Content-Encoding")+" "+sent.header.Get("Accept-Encoding"), "gzip br")

	equal(t, "unsupported", h.post("/v1/messages/batches", "{}").status, 400)
	equal(t, "unsupported but bypassed", h.post("/v1/messages/batches", "{}", "X-Task: 1").status, 200)
	equal(t, "listing", h.get("/v1/messages/batches").status, 200)
}

func TestTheBodyLimitIsExactAndItsRefusalIsReadable(t *testing.T) {
	h, up := record(t, "limits: {body: 8KiB}")
	atLimit := padded(8<<10 - len(padded(0)))
	inChunks := func(body string) string {
		return head("POST", chatPath, "Transfer-Encoding: chunked") + chunk(body) + chunk("")
	}
	for _, request := range []string{post(chatPath, atLimit), inChunks(atLimit), post("/v1/files", padded(1<<20))} {
		equal(t, "status", h.dial().send(request).reply().status, 200)
		up.next()
	}
	for _, request := range []string{
		post(chatPath, atLimit+" "),
		inChunks(atLimit + " "),
		head("POST", chatPath, length(1<<40)), // answered with no byte of the body sent
		head("POST", chatPath, length(1<<20), "Expect: 100-continue"),
		post(chatPath, padded(16<<20)), // a client that reads only once it has written everything
		inChunks(padded(16 << 20)),
	} {
		h.dial().send(request).reply().is(t, 413, "request_too_large")
	}
	equal(t, "requests upstream", len(up.got), 0)
}

func TestExpectIsAnsweredHereAndNotSentOn(t *testing.T) {
	h, up := record(t)
	client := h.dial().send(head("POST", chatPath, length(len(question)), "Expect: 100-continue"))
	equal(t, "interim status", client.replyHead("POST").status, 100)
	equal(t, "status", client.send(question).reply().status, 200)
	equal(t, "Expect", up.next().header.Get("Expect"), "")
}

func TestAnUnreadBodyIsNeverTakenForARequest(t *testing.T) {
	h, up := record(t)
	inner := head("GET", "/v1/inner")
	for _, request := range []string{
		post("/v1/messages/batches", inner),
		post(chatPath, inner, "Content-Encoding: lz4"),
		post("/v1/files", inner, "Origin: https://example.com"),
	} {
		client := h.dial().send(request)
		equal(t, "refused", client.reply().status >= 400, true)
		rest, _ := io.ReadAll(client.in)
		equal(t, "after the reply", string(rest), "")
	}
	equal(t, "requests upstream", len(up.got), 0)
}

func TestPipelinedRequestsAreAnsweredInTurn(t *testing.T) {
	h, p := stage(t)
	client, provider := open(h, p, post(chatPath, question)+head("GET", "/second"))
	provider.send(response("200 OK", answer))
	equal(t, "first, while the second is pending", client.reply().body, answer)
	equal(t, "target", provider.request().target, "/second")
	// This one arrives while the watcher is reading.
	time.Sleep(50 * time.Millisecond)
	client.send(post("/third", padded(2000)))
	provider.send(response("200 OK", "2"))
	equal(t, "third body", provider.request().body, padded(2000))
	provider.send(response("200 OK", "3"))
	equal(t, "order", client.reply().body+client.reply().body, "23")
}

func TestErrorsTakeTheShapeOfTheAPI(t *testing.T) {
	p := newPuppet(t)
	h := start(t, "upstream: "+p.url)
	p.Close()
	for _, c := range []struct{ path, header, field string }{
		{chatPath, "X-A: 1", "error.code"},
		{"/v1/messages", "X-A: 1", "error.type"},
		{"/v1/models", "Anthropic-Version: 2023-06-01", "type"},
		{"/v1beta/models/g:generateContent", "X-A: 1", "error.status"},
		{"/api/chat", "X-A: 1", "error"},
	} {
		got := h.get(c.path, c.header)
		equal(t, "status", got.status, 502)
		equal(t, c.path+" "+c.field, gjson.Get(got.body, c.field).Type, gjson.String)
		contains(t, "message", got.body, "cannot connect to "+p.Addr().String())
	}
	h.dial().send("nonsense\r\n\r\n").reply().is(t, 400, "malformed_request")
	equal(t, "CONNECT", h.dial().send(head("CONNECT", p.Addr().String())).reply().status, 400)
}

func TestARequestThatNoRouteTakesIsNotFound(t *testing.T) {
	up := newRecorder(t)
	h := start(t, "routes: [{name: a, match: {prefix: /a}, upstream: "+up.URL+"/api/v4}]")
	h.post(chatPath, question).is(t, 404, "no_upstream")
	h.get("/v1/models").is(t, 404, "no_upstream")
	equal(t, "status", h.post("/a"+chatPath+"?x=1", question).status, 200)
	equal(t, "target", up.next().target, "/api/v4/chat/completions?x=1")
}

func TestUploadsFlowAsTheyArrive(t *testing.T) {
	half := strings.Repeat("x", 40<<10)
	for framing, piece := range map[string]string{length(2 * len(half)): half, "Transfer-Encoding: chunked": chunk(half)} {
		for _, whole := range []bool{true, false} {
			h, p := stage(t)
			client := h.dial().send(head("POST", "/v1/files", framing), piece)
			provider := p.accept()
			body := provider.requestHead().Body
			expect(t, body, half)
			if !whole {
				client.Close()
				_, err := io.ReadAll(body)
				equal(t, "a cut upload's end", err, io.ErrUnexpectedEOF)
				continue
			}
			if client.send(piece); piece != half {
				client.send(chunk(""))
			}
			rest, err := io.ReadAll(body)
			must(t, err)
			equal(t, "second half", string(rest), half)
			provider.send(response("200 OK", "stored"))
			equal(t, "reply", client.reply().body, "stored")

			client.send(head("GET", "/next"))
			equal(t, "on the same connections", provider.request().target, "/next")
		}
	}
}

func TestAClientThatLeavesAfterItsUploadClosesTheUpstream(t *testing.T) {
	h, p := stage(t)
	client, provider := open(h, p, post("/v1/audio/transcriptions", padded(70<<10)))
	client.Close()
	provider.ends()
}

func TestAnAnswerThatComesBeforeTheBodyIsSentIsRelayed(t *testing.T) {
	big := padded(12 << 20) // more than the sockets will hold
	for name, request := range map[string]string{
		"chat":           post(chatPath, big),
		"upload":         post("/v1/files", big),
		"stalled upload": post("/v1/files", big)[:1000],
	} {
		for _, closes := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " closes=", closes), func(t *testing.T) {
				h, p := stage(t)
				client := h.dial()
				go io.WriteString(client, request) //nolint:errcheck // the reply is what counts
				provider := p.accept()
				provider.requestHead()
				if provider.send(response("413 Too Large", "too much")); closes {
					provider.Close()
				}
				got := client.reply()
				equal(t, "reply", fmt.Sprint(got.status, " ", got.body), "413 too much")
				p.unvisited()
			})
		}
	}
}

func TestSlowClientsAreTimedOut(t *testing.T) {
	const brief = 100 * time.Millisecond
	stage := func(t *testing.T, edit func(*clientWaits)) (*harness, *puppet) {
		p := newPuppet(t)
		return start(t, "upstream: "+p.url, func(o *Options) {
			o.waits = defaultWaits
			edit(&o.waits)
		}), p
	}
	t.Run("headers that trickle", func(t *testing.T) {
		h, _ := stage(t, func(w *clientWaits) { w.header = 3 * brief })
		client := h.dial().send("GET / HTTP/1.1\r\nX-Slow: ")
		eventually(t, "a write to fail", func() bool {
			_, err := io.WriteString(client, "a")
			return err != nil
		})
		h.shows(`preface_requests_total{api="other",code="408",route="default"} 1`)
		h.dial().ends() // nor may a client say nothing at all
	})
	t.Run("a body that stops", func(t *testing.T) {
		h, p := stage(t, func(w *clientWaits) { w.stall = brief })
		h.dial().send(head("POST", chatPath, length(100)), "{}").reply().is(t, 408, "request_timeout")
		p.unvisited()
	})
	t.Run("a stream that is not read", func(t *testing.T) {
		h, p := stage(t, func(w *clientWaits) { w.stall = brief })
		_, provider := open(h, p, head("GET", "/v1/files/1/content"))
		provider.send(streamHead, chunked)
		for err, piece := error(nil), chunk(padded(1<<20)); err == nil; {
			_, err = io.WriteString(provider, piece)
		}
		h.shows(`preface_replies_cut_total{route="default",side="client"} 1`)
	})
	t.Run("idle, but not while waiting for a reply", func(t *testing.T) {
		h, p := stage(t, func(w *clientWaits) { w.idle, w.stall = brief, brief })
		client, provider := open(h, p, post(chatPath, question))
		time.Sleep(2 * brief)
		provider.send(response("200 OK", answer))
		equal(t, "body", client.reply().body, answer)
		client.ends()
	})
}

func TestConcurrentRequestsNeverShareABuffer(t *testing.T) {
	h := start(t, "upstream: echo")
	var clients sync.WaitGroup
	for i := range 8 {
		clients.Go(func() {
			for j := range 12 {
				text := strings.Repeat(fmt.Sprintf("c%dr%d.", i, j), 1<<j)
				got := h.post(chatPath, `{"model":"m","messages":[{"role":"user","content":"`+text+`"}]}`)
				contains(t, "echo", got.body, text)
			}
		})
	}
	clients.Wait()
}

func TestEchoAnswersEveryAPIStreamedOrNot(t *testing.T) {
	h := start(t, "upstream: echo")
	const gemini = `{"contents":[{"role":"user","parts":[{"text":"hello"}]}]}`
	for _, c := range [][2]string{
		{chatPath, question}, {chatPath, streamed},
		{"/v1/messages", question}, {"/v1/messages", streamed},
		{"/api/chat", question}, {"/api/chat", streamed},
		{"/v1/responses", `{"model":"m","input":"hello"}`}, {"/v1/responses", `{"model":"m","stream":true,"input":"hello"}`},
		{"/v1beta/models/m:generateContent", gemini}, {"/v1beta/models/m:streamGenerateContent", gemini},
		{"/v1beta/models/m:streamGenerateContent?alt=sse", gemini},
	} {
		got := h.post(c[0], c[1])
		equal(t, c[0], got.status, 200)
		contains(t, c[0], got.body, "harbour")
	}
	equal(t, "an upload", h.post("/v1/files", padded(1<<20)).status, 404)
	equal(t, "models", h.get("/v1/models").status, 200)
}

func TestAPathCannotClimbOutOfTheUpstreamsOwn(t *testing.T) {
	up := newRecorder(t)
	h := start(t, "upstream: "+up.URL+"/team/v1")
	for _, path := range []string{"/v1/../admin", "/%2e%2e/admin", "/team/v1/../../admin", "/v1/../v1x/chat/completions"} {
		h.dial().send(post(path, question)).reply().is(t, 400, "invalid_path")
	}
	h.dial().send(head("GET", "/v1/a/../models/gpt-4.1")).reply()
	equal(t, "target", up.next().target, "/team/v1/a/../models/gpt-4.1")
}

func TestOddlyWrittenHeadsCannotAddLinesUpstream(t *testing.T) {
	h, up := record(t)
	for _, target := range []string{chatPath + " x", chatPath + "\tx", chatPath + "\rx"} {
		equal(t, fmt.Sprintf("%q", target), h.dial().send(post(target, question)).reply().status, 400)
	}
	equal(t, "requests upstream", len(up.got), 0)
	if h.dial().send(post(chatPath, question, "X-Folded: a\r\n X-Inner: b")).reply().status != 400 {
		got := up.next().header
		equal(t, "folded header", got.Get("X-Folded")+"|"+got.Get("X-Inner"), "a X-Inner: b|")
	}
}
