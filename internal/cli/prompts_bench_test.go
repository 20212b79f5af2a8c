//go:build unix

package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// BenchmarkPromptCommands times whole processes of a release build, and prints the table in docs/prompts.md.
func BenchmarkPromptCommands(b *testing.B) {
	dir := b.TempDir()
	run := func(in string, args ...string) time.Duration {
		cmd, start := exec.Command(args[0], args[1:]...), time.Now()
		cmd.Dir = in
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%v: %v\n%s", args, err, out)
		}
		return time.Since(start)
	}
	b.Setenv("CGO_ENABLED", "0")
	run("../..", "go", "build", "-o", dir+"/preface", ".")
	run(dir, dir+"/preface", "init")
	model := httptest.NewServer(http.HandlerFunc(obedientModel))
	defer model.Close()
	var cases strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&cases, "- name: case %d\n  profile: {address as: Captain}\n  episodes: [Likes tea.]\n"+
			"  messages: [{role: user, content: Greet me.}]\n  assert: [{type: contains, value: Captain}]\n", i)
	}
	if err := os.WriteFile(dir+"/many.yaml", []byte(cases.String()), 0o600); err != nil {
		b.Fatal(err)
	}

	commands := []string{"render", "check", "eval many.yaml --model m --upstream " + model.URL}
	times := make([][]time.Duration, len(commands))
	for b.Loop() {
		for i, command := range commands {
			times[i] = append(times[i], run(dir, append([]string{dir + "/preface"}, strings.Fields(command)...)...))
		}
	}
	fmt.Print("\n| Command | Median | Slowest |\n|---|---|---|\n")
	for i, name := range []string{"`render`", "`check`", "`eval`, 1,000 cases with memory"} {
		slices.Sort(times[i])
		fmt.Printf("| %s | %d ms | %d ms |\n", name, times[i][len(times[i])/2].Milliseconds(), slices.Max(times[i]).Milliseconds())
	}
}
