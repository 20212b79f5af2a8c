package proxy

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/molecule-man/go-brrr"
)

const chunked = "Transfer-Encoding: chunked\r\n\r\n"

type compressor interface {
	io.WriteCloser
	Flush() error
}

var compressors = map[string]func(io.Writer) compressor{
	"gzip":    func(w io.Writer) compressor { return gzip.NewWriter(w) },
	"deflate": func(w io.Writer) compressor { return zlib.NewWriter(w) },
	"zstd": func(w io.Writer) compressor {
		z, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1))
		return z
	},
	"br": func(w io.Writer) compressor {
		b, _ := brrr.NewWriter(w, 4)
		return b
	},
}

func compress(name, text string) string {
	var b bytes.Buffer
	w := compressors[name](&b)
	_, _ = io.WriteString(w, text)
	w.Close()
	return b.String()
}

func TestHeadersAndEachEventArriveBeforeTheNextIsSent(t *testing.T) {
	for _, path := range []string{chatPath, "/v1/audio/speech"} {
		h, p := stage(t)
		client, provider := open(h, p, post(path, streamed))
		provider.send(streamHead, chunked)
		got := client.replyHead("POST")
		for _, event := range []string{firstEvent, ": ping\n\n", firstEvent, lastEvents} {
			provider.send(chunk(event))
			expect(t, got.rest, event)
		}
		provider.send(chunk(""))
		rest, err := io.ReadAll(got.rest)
		must(t, err)
		equal(t, "rest", string(rest), "")
	}
}

func TestAnEventDoesNotWaitForTheRestOfTheNextChunk(t *testing.T) {
	h, p := stage(t)
	client, provider := open(h, p, post(chatPath, streamed))
	provider.send(streamHead, chunked, chunk(firstEvent), chunk(lastEvents)[:1])
	expect(t, client.replyHead("POST").rest, firstEvent)
}

func TestAStreamWithALengthIsFlushedToo(t *testing.T) {
	h, p := stage(t)
	client, provider := open(h, p, post(chatPath, streamed))
	provider.send(streamHead, length(len(firstEvent+lastEvents)), "\r\n\r\n", firstEvent)
	expect(t, client.replyHead("POST").rest, firstEvent)
}

func TestACompressedStreamIsDecodedEventByEvent(t *testing.T) {
	for name, newCompressor := range compressors {
		t.Run(name, func(t *testing.T) {
			h, p := stage(t)
			client := h.dial().send(post(chatPath, streamed, "Accept-Encoding: "+name))
			provider := p.accept()
			equal(t, "Accept-Encoding", strings.Join(provider.request().header["Accept-Encoding"], ","), "identity")
			provider.send(streamHead, "Content-Encoding: "+name+"\r\n", chunked)
			got := client.replyHead("POST")
			equal(t, "Content-Encoding", got.header.Get("Content-Encoding"), "")

			var b bytes.Buffer
			w := newCompressor(&b)
			for _, event := range []string{firstEvent, firstEvent, lastEvents} {
				_, _ = io.WriteString(w, event)
				must(t, w.Flush())
				provider.send(chunk(string(b.Next(b.Len()))))
				expect(t, got.rest, event)
			}
			w.Close()
			provider.send(chunk(b.String()), chunk(""))
			_, err := io.ReadAll(got.rest)
			must(t, err)
		})
	}
}

func TestACompressedReplyIsRelayedAsItCameAndStillRead(t *testing.T) {
	for name := range compressors {
		h, p := stage(t)
		client := h.dial().send(post(chatPath, question, "Accept-Encoding: "+name))
		provider := p.accept()
		equal(t, "Accept-Encoding", provider.request().header.Get("Accept-Encoding"), name)
		provider.send("HTTP/1.1 200 OK\r\nContent-Encoding: "+name+"\r\n", chunked, chunk(compress(name, answer)), chunk(""))
		got := client.reply()
		equal(t, "body", got.body, compress(name, answer))
		equal(t, "Content-Encoding", got.header.Get("Content-Encoding"), name)
		h.shows(`preface_upstream_tokens_total{kind="input",route="default",version="` + got.header.Get("X-Preface-Prompt") + `"} 11`)
	}
}

func TestBlanksThatKeepASlowReplyAliveAreRelayed(t *testing.T) {
	h, p := stage(t)
	client, provider := open(h, p, post(chatPath, question))
	provider.send("HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n", chunked, chunk("\n "))
	got := client.replyHead("POST")
	expect(t, got.rest, "\n ")
	provider.send(chunk(answer[:20]), chunk(answer[20:]), chunk(""))
	expect(t, got.rest, answer)
	equal(t, "next turn", nextTurn(h, p), "stable")
}

// nextTurn continues the conversation, and returns its X-Preface-Prefix. The
// upstream may have one idle connection, which this leaves it to find closed.
func nextTurn(h *harness, p *puppet) string {
	h.t.Helper()
	h.table.Load().closePools(nil)
	client, provider := open(h, p, post(chatPath, followUp))
	provider.send(response("200 OK", answer))
	return client.reply().header.Get("X-Preface-Prefix")
}

func TestTheLedgerHasTheAnswerBeforeTheClientDoes(t *testing.T) {
	h, p := stage(t)
	client, provider := open(h, p, post(chatPath, streamed))
	provider.send(streamHead, chunked, chunk(firstEvent+lastEvents))
	got := client.replyHead("POST")
	equal(t, "first turn", got.header.Get("X-Preface-Prefix"), "new")
	expect(t, got.rest, firstEvent+lastEvents)
	equal(t, "next turn, with the stream still open", nextTurn(h, p), "stable")
}

func TestAClientThatLeavesClosesTheUpstream(t *testing.T) {
	for name, sent := range map[string]string{
		"before the headers":   "",
		"after the headers":    streamHead + chunked,
		"in a silent stream":   streamHead + chunked + chunk(firstEvent),
		"in a reply held back": "HTTP/1.1 200 OK\r\n" + length(100) + "\r\n\r\n{",
	} {
		t.Run(name, func(t *testing.T) {
			h, p := stage(t)
			client, provider := open(h, p, post(chatPath, streamed))
			provider.send(sent)
			client.Close()
			provider.ends()
			h.shows("preface_requests_in_flight 0")
			if strings.Contains(h.logs.String(), "WARN") {
				t.Errorf("a client that left was logged as a failure: %s", h.logs)
			}
		})
	}
	t.Run("in a busy stream", func(t *testing.T) {
		h, p := stage(t)
		client, provider := open(h, p, post(chatPath, streamed))
		provider.send(streamHead, chunked, chunk(firstEvent))
		expect(t, client.replyHead("POST").rest, firstEvent)
		client.Close()
		eventually(t, "a write to fail", func() bool {
			_, err := io.WriteString(provider, chunk(firstEvent))
			return err != nil
		})
		h.shows(`preface_replies_cut_total{route="default",side="client"} 1`)
	})
}

func TestACutStreamLooksCut(t *testing.T) {
	for name, sent := range map[string]string{
		"chunked":         streamHead + chunked + chunk(firstEvent),
		"inside a chunk":  streamHead + chunked + chunk(firstEvent + lastEvents)[:4+len(firstEvent)],
		"with a length":   streamHead + length(999) + "\r\n\r\n" + firstEvent,
		"close-delimited": streamHead + "\r\n" + firstEvent,
	} {
		t.Run(name, func(t *testing.T) {
			h, p := stage(t)
			client, provider := open(h, p, post(chatPath, streamed))
			provider.send(sent).Close()
			got, err := io.ReadAll(client.replyHead("POST").rest)
			equal(t, "body", string(got), firstEvent)
			equal(t, "error", err, io.ErrUnexpectedEOF)
			h.shows(`preface_replies_cut_total{route="default",side="upstream"} 1`)
			p.unvisited()
		})
	}
}

func TestAWholeCloseDelimitedReplyEndsCleanly(t *testing.T) {
	for _, c := range []struct{ request, head, body string }{
		{streamed, streamHead + "\r\n", firstEvent + lastEvents},
		{question, "HTTP/1.0 200 OK\r\n\r\n", answer},
		{question, "HTTP/1.0 200 OK\r\n\r\n", `{"status":"queued"}`},
	} {
		h, p := stage(t)
		client, provider := open(h, p, post(chatPath, c.request))
		provider.send(c.head, c.body).Close()
		equal(t, "body", client.reply().body, c.body)
		// The client's connection outlives the upstream's.
		client.send(post(chatPath, "{")).reply().is(t, 400, "invalid_json")
	}
}

func TestACutUnstreamedReplyIsAnError(t *testing.T) {
	for _, sent := range []string{
		"",
		"HTTP/1.1 200 OK\r\nContent-Le",
		response("200 OK", answer)[:80],
		"HTTP/1.1 200 OK\r\n" + chunked + chunk(answer),
		"HTTP/1.1 200 OK\r\n\r\n" + answer[:40],
	} {
		h, p := stage(t)
		client, provider := open(h, p, post(chatPath, question))
		provider.send(sent).Close()
		client.reply().is(t, 502, "upstream_closed")
		p.unvisited() // the POST is not sent again
	}
}

func TestAReplyThatIsNotHTTPIsAnErrorAndIsNotQuoted(t *testing.T) {
	for _, sent := range []string{
		"SSH-2.0-private\r\n\r\n",
		"HTTP/1.1 200 OK\r\nContent-Length: private\r\n\r\n",
		"HTTP/1.1 101 Switching Protocols\r\nUpgrade: private\r\nConnection: Upgrade\r\n\r\n",
	} {
		for _, path := range []string{chatPath, "/v1/embeddings"} {
			h, p := stage(t)
			client, provider := open(h, p, post(path, question))
			provider.send(sent)
			client.reply().is(t, 502, "upstream_invalid")
			equal(t, "quoted", strings.Contains(h.logs.String(), "private"), false)
		}
	}
}

func TestUpstreamErrorsAreRelayedAsTheyCame(t *testing.T) {
	for _, status := range []string{"400 Bad Request", "429 Too Many Requests", "529 Overloaded"} {
		h, p := stage(t)
		client, provider := open(h, p, post(chatPath, streamed))
		provider.send("HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n", response(status, "<b>no</b>", "Retry-After: 7"))
		got := client.reply()
		equal(t, "body", got.body, "<b>no</b>")
		equal(t, "Retry-After", got.header.Get("Retry-After"), "7")
		equal(t, "Link", got.header.Get("Link"), "")
		h.shows(`preface_requests_total{api="chat",code="` + status[:3] + `",route="default"} 1`)
	}
}

func TestARedirectCannotLeadAChatRequestRoundTheProxy(t *testing.T) {
	redirect := response("307 Temporary Redirect", "", "Location: http://127.0.0.1:1/elsewhere")
	h, p := stage(t)
	client, provider := open(h, p, post(chatPath, question))
	provider.send(redirect)
	got := client.reply()
	got.is(t, 502, "upstream_redirect")
	equal(t, "Location", got.header.Get("Location"), "")

	h, p = stage(t)
	client, provider = open(h, p, post("/v1/embeddings", question))
	provider.send(redirect)
	equal(t, "Location on another path", client.reply().header.Get("Location"), "http://127.0.0.1:1/elsewhere")
}

func TestRepliesWithoutABodyKeepBothConnectionsInStep(t *testing.T) {
	h, p := stage(t)
	client := h.dial()
	var provider *wire
	for _, c := range []struct{ method, reply, length string }{
		{"HEAD", "HTTP/1.1 200 OK\r\nContent-Length: 42\r\n\r\n", "42"},
		{"HEAD", "HTTP/1.1 200 OK\r\n" + chunked, ""},
		{"DELETE", "HTTP/1.1 204 No Content\r\n\r\n", ""},
		{"GET", "HTTP/1.1 304 Not Modified\r\nContent-Length: 42\r\n\r\n", "42"},
		{"GET", response("200 OK", ""), "0"},
		{"GET", "HTTP/1.1 200 OK\r\nTrailer: X-Sum\r\n" + chunked + "0\r\nX-Sum: 1\r\n\r\n", ""},
		{"OPTIONS", response("200 OK", ""), "0"},
	} {
		client.send(head(c.method, chatPath))
		if provider == nil {
			provider = p.accept()
		}
		equal(t, "Content-Length sent", provider.request().header.Get("Content-Length"), "")
		provider.send(c.reply)
		got := client.replyHead(c.method)
		equal(t, "Content-Length", got.header.Get("Content-Length"), c.length)
		rest, err := io.ReadAll(got.rest)
		must(t, err)
		equal(t, "body", string(rest), "")
	}
}

func TestHTTP10ClientsGetStreamsWithoutChunks(t *testing.T) {
	request := strings.Replace(post(chatPath, streamed), "HTTP/1.1", "HTTP/1.0", 1)
	for _, whole := range []bool{true, false} {
		h, p := stage(t)
		client, provider := open(h, p, request)
		provider.send(streamHead, chunked, chunk(firstEvent))
		got := client.replyHead("POST")
		expect(t, client.in, firstEvent)
		if whole {
			provider.send(chunk(""))
		}
		provider.Close()
		_, err := io.ReadAll(got.rest)
		equal(t, "ended cleanly", err == nil, whole)
	}
}

func TestAnyReplyArrivesIntactHoweverItIsSplit(t *testing.T) {
	h, p := stage(t)
	random := rand.New(rand.NewPCG(1, 2))
	client := h.dial()
	var provider *wire
	for range 80 {
		var body strings.Builder
		for size := 1 << random.IntN(20); body.Len() < size; {
			body.WriteString(`data: {"choices":[{"delta":{"content":"` + strings.Repeat("x", random.IntN(size)%9000) + "\"}}]}\n\n")
		}
		kind := []string{"text/event-stream", "application/json"}[random.IntN(2)]
		sent := response("200 OK", body.String(), "Content-Type: "+kind)
		if random.IntN(2) == 0 {
			parts := []string{"HTTP/1.1 200 OK\r\nContent-Type: ", kind, "\r\n", chunked}
			for rest := body.String(); rest != ""; {
				n := min(len(rest), 1+random.IntN(1<<random.IntN(17)))
				parts, rest = append(parts, chunk(rest[:n])), rest[n:]
			}
			sent = strings.Join(parts, "") + chunk("")
		}

		client.send(post([]string{chatPath, "/v1/other"}[random.IntN(2)], []string{question, streamed}[random.IntN(2)]))
		if provider == nil {
			provider = p.accept()
		}
		provider.request()
		go io.WriteString(provider, sent) //nolint:errcheck // the reply would fall short
		equal(t, "body", client.reply().body, body.String())
	}
}

func TestStreamUsageIsCountedAndHiddenFromAClientThatDidNotAsk(t *testing.T) {
	p := newPuppet(t)
	h := start(t, "upstream: {url: "+p.url+", stream_usage: true}")
	client, provider := open(h, p, post(chatPath, streamed))
	usage := `data: {"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":1}}` + "\n\n"
	provider.send(streamHead, chunked, chunk(firstEvent+strings.Replace(lastEvents, "data: [DONE]", usage+"data: [DONE]", 1)), chunk(""))
	got := client.reply()
	equal(t, "body", got.body, firstEvent+lastEvents)
	h.shows(`preface_upstream_tokens_total{kind="input",route="default",version="` + got.header.Get("X-Preface-Prompt") + `"} 9`)
}

func TestTimeoutsMeasureTheUpstreamsSilence(t *testing.T) {
	stage := func(t *testing.T, timeouts string) (client, provider *wire) {
		p := newPuppet(t)
		return open(start(t, "upstream: {url: "+p.url+", timeouts: "+timeouts+"}"), p, post(chatPath, streamed))
	}
	t.Run("before the headers", func(t *testing.T) {
		client, provider := stage(t, "{first_byte: 50ms}")
		client.reply().is(t, http.StatusGatewayTimeout, "upstream_timeout")
		provider.ends()
	})
	t.Run("between events", func(t *testing.T) {
		client, provider := stage(t, "{idle: 50ms}")
		provider.send(streamHead, chunked, chunk(firstEvent))
		if _, err := io.ReadAll(client.replyHead("POST").rest); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("the stream ended with %v", err)
		}
		provider.ends()
	})
}

func TestAStreamWithOneGzipMemberToAnEventIsNotHeldBack(t *testing.T) {
	h, p := stage(t)
	client, provider := open(h, p, post(chatPath, streamed))
	provider.send(streamHead, "Content-Encoding: gzip\r\n", chunked)
	got := client.replyHead("POST")
	for _, event := range []string{firstEvent, lastEvents} {
		provider.send(chunk(compress("gzip", event)))
		expect(t, got.rest, event)
	}
	provider.send(chunk(""))
	_, err := io.ReadAll(got.rest)
	must(t, err)
}

func TestChunksCutAtAnyByteNeverPassForWhole(t *testing.T) {
	h, p := stage(t)
	body := "3;x=y\r\nabc\r\n" + chunk("de") + "0\r\nX-Sum: 1\r\n\r\n"
	for i := 1; i < len(body); i++ {
		client, provider := open(h, p, head("GET", "/v1/files/1/content"))
		provider.send(streamHead, chunked, body[:i]).Close()
		if _, err := io.ReadAll(client.replyHead("GET").rest); err == nil {
			t.Errorf("a reply cut after %q looks whole", body[:i])
		}

		h.dial().send(head("POST", "/v1/files", "Transfer-Encoding: chunked"), body[:i]).Close()
		provider = p.accept()
		if req, err := http.ReadRequest(provider.in); err == nil {
			if _, err := io.ReadAll(req.Body); err == nil {
				t.Errorf("an upload cut after %q looks whole", body[:i])
			}
		}
	}
}
