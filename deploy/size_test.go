//go:build linux

package deploy

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
)

// BenchmarkLargestRequests gives the peak resident memory for requests just under
// the default limits.body, with the soft limit that a container of 1 GiB gets.
func BenchmarkLargestRequests(b *testing.B) {
	body := `{"model":"m","messages":[{"role":"user","content":"Read it."},` +
		`{"role":"assistant","tool_calls":[{"id":"c","type":"function","function":{"name":"read","arguments":"{}"}}]},` +
		`{"role":"tool","tool_call_id":"c","content":"` + strings.Repeat(`a line of text\n`, 63<<20/16) + `"}]}`
	fmt.Print("\n| Requests of 63 MiB at once | Peak, MiB |\n|--:|--:|\n")
	for _, n := range []int{1, 4, 8} {
		var arrived sync.WaitGroup
		provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			arrived.Done()
			arrived.Wait()
			fmt.Fprint(w, "{}")
		}))
		s := serve(b, preface(b, []string{"serve", "--upstream", provider.URL, "--data=.", "--listen=127.0.0.1:0", "--admin=127.0.0.1:0"},
			[]string{"GOMEMLIMIT=819MiB"}))
		for range 5 {
			arrived.Add(n)
			var clients sync.WaitGroup
			for range n {
				clients.Go(func() { s.call(b, "http://127.0.0.1:8484/v1/chat/completions", body) })
			}
			clients.Wait()
		}
		status := read(b, fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
		fmt.Printf("| %d | %d |\n", n, decode[int](b, regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(status)[1])/1024)
		s.stop(b)
		provider.Close()
	}
}
