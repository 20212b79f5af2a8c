package proxy

import (
	"bufio"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"
)

// BenchmarkRoundTrip times a client, the proxy and an upstream in one process.
// Neither end allocates, so the allocations shown are the proxy's.
func BenchmarkRoundTrip(b *testing.B) {
	stream := streamHead + chunked + strings.Repeat(chunk(firstEvent), 100) + chunk(lastEvents) + chunk("")
	whole := response("200 OK", answer, "Content-Type: application/json")
	for _, c := range []struct{ name, path, body, reply string }{
		{"relayed", "/v1/embeddings", padded(1 << 10), whole},
		{"chat", chatPath, padded(1 << 10), whole},
		{"chat-64KB", chatPath, padded(64 << 10), whole},
		{"stream", chatPath, streamed, stream},
	} {
		b.Run(c.name, func(b *testing.B) {
			p := newPuppet(b)
			h := start(b, "upstream: "+p.url, func(o *Options) { o.Logger = slog.New(slog.DiscardHandler) })
			go answerForever(p, []byte(c.reply))
			client := h.dial()
			request := []byte(post(c.path, c.body, "Authorization: Bearer k", "Content-Type: application/json", "User-Agent: bench", "Accept: */*"))
			var resp fasthttp.Response
			b.ReportAllocs()
			for b.Loop() {
				_, err := client.Write(request)
				if err != nil || resp.Read(client.in) != nil || resp.StatusCode() != 200 {
					b.Fatal(err, resp.StatusCode())
				}
			}
		})
	}
}

func answerForever(l net.Listener, reply []byte) {
	conn, err := l.Accept()
	if err != nil {
		return
	}
	defer conn.Close()
	var header fasthttp.RequestHeader
	for in := bufio.NewReaderSize(conn, 128<<10); err == nil && header.Read(in) == nil; {
		if _, err = in.Discard(header.ContentLength()); err == nil {
			_, err = conn.Write(reply)
		}
	}
}
