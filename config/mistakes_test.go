package config

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite testdata/bad/*.txt")

// Each testdata/bad/NAME.yaml has one kind of mistake, and NAME.txt its message.
func TestEachMistakeHasItsMessage(t *testing.T) {
	t.Chdir("testdata/bad")
	files, _ := filepath.Glob("*.yaml")
	if len(files) == 0 {
		t.Fatal("no files")
	}
	for _, file := range files {
		t.Run(file, func(t *testing.T) {
			_, err := Load(Flags{Config: file}, env("KEY", "sk-secret", "BLANK_KEY", " \n"))
			if err == nil {
				t.Fatal("it loaded")
			}
			got, golden := err.Error()+"\n", strings.TrimSuffix(file, ".yaml")+".txt"
			if strings.Contains(got, "sk-secret") {
				t.Errorf("the message holds a secret:\n%s", got)
			}
			if *update {
				write(t, golden, got)
			}
			if want, _ := os.ReadFile(golden); got != string(want) {
				t.Errorf("got:\n%swant:\n%s", got, want)
			}
		})
	}
}

func TestAFlagsMistakeNamesTheFlagOrItsVariable(t *testing.T) {
	_, err := Load(Flags{Upstream: "localhost:11434"}, env("PREFACE_LISTEN", "80"))
	for _, want := range []string{"--upstream must start with http://", `PREFACE_LISTEN cannot be "80"`} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func TestHugeInputIsRefused(t *testing.T) {
	bomb := "x-a: &a [x, x, x, x, x, x, x, x]\n"
	for c := 'b'; c <= 'z'; c++ {
		bomb += "x-" + string(c) + ": &" + string(c) + " [" + strings.Repeat("*"+string(c-1)+", ", 8) + "]\n"
	}
	for want, text := range map[string]string{"aliases expanded": bomb, "larger than 4 MiB": strings.Repeat("#", maxFile+1)} {
		if _, err := tryLoad(t, text, Flags{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func FuzzLoad(f *testing.F) {
	files, _ := filepath.Glob("testdata/bad/*.yaml")
	for _, file := range files {
		data, _ := os.ReadFile(file)
		f.Add(string(data))
	}
	path := filepath.Join(f.TempDir(), "preface.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "template") || strings.Contains(text, "ca_file") {
			t.Skip("it could name any file")
		}
		write(t, path, text)
		cfg, err := Load(Flags{Config: path}, env("KEY", "k"))
		if err != nil {
			if e, ok := errors.AsType[*Error](err); !ok || len(e.Problems) == 0 {
				t.Fatalf("an error without problems: %v", err)
			}
			return
		}
		for _, r := range cfg.Routes {
			if r.Name == "" || r.Policy.Prompt == nil || r.Upstream != nil && r.Upstream.Echo == (r.Upstream.URL != nil) {
				t.Fatalf("an incomplete route loaded: %+v", r)
			}
		}
	})
}
