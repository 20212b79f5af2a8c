package keeper

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// startLlama returns the URL of llama.cpp with a tiny random model.
func startLlama(t *testing.T) string {
	program, err := exec.LookPath("llama-server")
	data := os.Getenv("PREFACE_TEST_DATA")
	if err != nil || data == "" {
		if os.Getenv("CI") == "true" {
			t.Fatal("llama-server or PREFACE_TEST_DATA is missing")
		}
		t.Skip("needs llama-server and PREFACE_TEST_DATA")
	}
	cmd := exec.CommandContext(t.Context(), program, "-m", filepath.Join(data, "..", "model", "tiny.gguf"), "--host", "127.0.0.1", "--port", "0",
		"-c", "2048", "-np", "1", "-t", "1", "--no-webui", "--offline", "--embeddings", "--pooling", "mean")
	log, err := cmd.StderrPipe()
	check(t, err)
	cmd.Stdout = cmd.Stderr
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	listening := regexp.MustCompile(`server is listening on (http://127\.0\.0\.1:\d+)`)
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if m := listening.FindStringSubmatch(lines.Text()); m != nil {
			go io.Copy(io.Discard, log) //nolint:errcheck // it ends with the server
			return m[1]
		}
	}
	t.Fatal("llama-server did not start")
	return ""
}

// The model's vectors mean nothing, but a text is still nearest to itself.
func TestLlamaCppEmbedsShortAndOverlongEpisodes(t *testing.T) {
	r := start(t, embeddingsAt(startLlama(t), "tiny"))
	texts := []string{"Adopted a beagle", "我住在杭州", strings.Repeat("A very long day. ", 200)}
	r.add(sam, texts[0], texts[0], texts[1], texts[1], "long", texts[2])
	r.awaitVectors("tiny")
	e := r.cfg.Load().Embeddings
	for i, want := range []string{texts[0], texts[1], "long"} {
		vector, err := embedFitting(t.Context(), e, clip(texts[i], maxEmbedded))
		check(t, err)
		near, err := r.vault.Nearest(t.Context(), sam, "tiny", vector, 3)
		check(t, err)
		if len(near) != 3 || near[0].ID != want || near[0].Similarity < 0.999 {
			t.Errorf("nearest to %q: %v", want, near)
		}
	}
}
