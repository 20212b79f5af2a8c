package main

import (
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// These tests pack stand-ins for the binaries. Those in deploy run real ones.
func standIn(t target) ([]byte, error) { return []byte(t.os + "/" + t.arch), nil }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func enterCheckout(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"README.md", "CHANGELOG.md", "docs/proxy.md", "examples/small.yaml", "examples/.env"} {
		must(t, os.MkdirAll(filepath.Dir(name), 0o700))
		must(t, os.WriteFile(name, []byte(name), 0o600))
	}
}

func TestTheSameSourceGivesTheSameRelease(t *testing.T) {
	enterCheckout(t)
	must(t, run([]string{"--out", "a"}, io.Discard, standIn))
	must(t, os.Chtimes("README.md", epoch, epoch.AddDate(20, 0, 0)))
	must(t, run([]string{"--out", "b"}, io.Discard, standIn))
	for _, name := range []string{"SHA256SUMS", "image/index.json"} {
		a, err := os.ReadFile(filepath.Join("a", name))
		must(t, err)
		if b, _ := os.ReadFile(filepath.Join("b", name)); !bytes.Equal(a, b) {
			t.Errorf("%s differs:\n%s\n%s", name, a, b)
		}
	}
}

func TestWindowsGetsAZipWithTheManualAndNoHiddenFiles(t *testing.T) {
	enterCheckout(t)
	must(t, run([]string{"--version", "v1.2.3"}, io.Discard, standIn))
	z, err := zip.OpenReader("dist/preface_v1.2.3_windows_amd64.zip")
	must(t, err)
	defer z.Close()
	for name, want := range map[string]string{"preface.exe": "windows/amd64", "docs/proxy.md": "docs/proxy.md", "examples/.env": ""} {
		if got, _ := fs.ReadFile(z, "preface_v1.2.3_windows_amd64/"+name); string(got) != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
}

func TestMistakesAreRefusedBeforeAnyBuild(t *testing.T) {
	enterCheckout(t)
	for args, want := range map[string]string{
		"--version ../v1":                    "--version takes",
		"--platforms linux/amd64,linux/mips": `"linux/mips" is not one of`,
		"--out docs":                         "docs is not empty",
		"v1.2.3":                             "goes after --version",
	} {
		if err := run(strings.Fields(args), io.Discard, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestScriptsInAnArchiveCanBeRun(t *testing.T) {
	t.Chdir("../..")
	manual, err := readManual()
	if err != nil {
		t.Fatal(err)
	}
	runs := map[string]bool{}
	for _, e := range manual {
		runs[e.name] = e.mode&0o111 != 0
	}
	if !runs["examples/ci/pre-commit"] || runs["README.md"] {
		t.Errorf("these can be run: %v", runs)
	}
}
