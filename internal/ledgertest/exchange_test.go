package ledgertest

import (
	"net/http"
	"slices"
	"strings"
	"testing"
)

// An exchange is what the client and the provider each saw of one request.
type exchange struct {
	t      *testing.T
	status int
	header http.Header
	reply  []byte
	received
	// attempts counts the times that the provider was asked.
	attempts int
}

func (x *exchange) prefix() string { return x.header.Get("X-Preface-Prefix") }

// is checks for a 200 with the given X-Preface-Prefix.
func (x *exchange) is(prefix string) *exchange {
	x.t.Helper()
	if x.status != http.StatusOK || x.prefix() != prefix {
		x.t.Fatalf("got %d and %q, want 200 and %q\nsent: %s\nreply: %s", x.status, x.prefix(), prefix, x.body, x.reply)
	}
	return x
}

func (x *exchange) breaks(cause, at string) *exchange {
	x.t.Helper()
	return x.is("break; cause=" + cause + "; at=" + at)
}

func (x *exchange) misses() *exchange {
	x.t.Helper()
	return x.breaks("ledger_miss", "messages[0]")
}

// extends checks that the provider saw only an append to earlier, and that the client was told so.
func (x *exchange) extends(earlier *exchange) *exchange {
	x.t.Helper()
	if at := x.difference(&earlier.prompt); at != "" || len(x.messages) < len(earlier.messages) {
		x.t.Fatalf("not an append, at %q\nwas: %s\nnow: %s", at, earlier.text(), x.text())
	}
	return x.is("stable")
}

// has checks that the model reads each text exactly once.
func (x *exchange) has(texts ...string) *exchange {
	x.t.Helper()
	return x.count(1, texts)
}

func (x *exchange) lacks(texts ...string) *exchange {
	x.t.Helper()
	return x.count(0, texts)
}

func (x *exchange) count(want int, texts []string) *exchange {
	x.t.Helper()
	for _, text := range texts {
		if got := strings.Count(x.text(), text); got != want {
			x.t.Fatalf("the model reads %q %d times, want %d\n%s", text, got, want, x.text())
		}
	}
	return x
}

// hasIn checks that text is in the i-th message and nowhere else.
func (x *exchange) hasIn(i int, text string) *exchange {
	x.t.Helper()
	if got := slices.IndexFunc(x.messages, func(m string) bool { return strings.Contains(m, text) }); got != i {
		x.t.Fatalf("%q is in message %d, want %d\n%s", text, got, i, x.text())
	}
	return x.has(text)
}
