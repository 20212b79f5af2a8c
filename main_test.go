package main

import (
	"bytes"
	"encoding/json"
	"go/build"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/preface/preface/config"
	"github.com/preface/preface/memory"
	"github.com/preface/preface/proxy"
)

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestImportsGoOneWay(t *testing.T) {
	const module = "github.com/preface/preface/"
	for part, allowed := range map[string][]string{"inject": {"inject"}, "memory": {"inject", "memory", "config"}, "config": {"inject"}} {
		err := filepath.WalkDir(part, func(dir string, entry fs.DirEntry, err error) error {
			if sources, _ := filepath.Glob(filepath.Join(dir, "*.go")); err != nil || !entry.IsDir() || sources == nil {
				return err
			}
			pkg, err := build.ImportDir(dir, 0)
			for _, path := range pkg.Imports {
				ours, isOurs := strings.CutPrefix(path, module)
				top, _, _ := strings.Cut(ours, "/")
				if isOurs && !slices.Contains(allowed, top) || part == "inject" && (path == "os" || path == "net") {
					t.Errorf("%s imports %s", dir, path)
				}
			}
			return err
		})
		if err != nil {
			t.Error(err)
		}
	}
}

func TestTheReadmeShowsWhatItsRequestGives(t *testing.T) {
	example := regexp.MustCompile("(?s)curl -s [^/]+(\\S+) -H '(.*?): (.*?)' -d '(.*?)'.*?```text\n(.*?)\n```").FindStringSubmatch(read(t, "README.md"))
	if example == nil {
		t.Fatal("the README has no curl command with its result")
	}
	cfg, err := config.Load(config.Flags{Upstream: "echo", Listen: "127.0.0.1:0"}, func(string) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	server, err := proxy.Start(proxy.Options{Config: cfg, Ledger: memory.NewLedger(memory.NewVolatile()), NoAdmin: true})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Shutdown(t.Context()) //nolint:errcheck // no request is open by then

	request, _ := http.NewRequest(http.MethodPost, "http://"+server.Addr().String()+example[1], bytes.NewBufferString(example[4]))
	request.Header.Set(example[2], example[3])
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var reply struct {
		Choices []struct{ Message struct{ Content string } }
	}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || len(reply.Choices) != 1 {
		t.Fatalf("status %d: %v", response.StatusCode, err)
	}
	if got := reply.Choices[0].Message.Content; got != example[5] {
		t.Errorf("the README should show:\n%s", got)
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("docs/*.md")
	for _, page := range append(pages, "README.md") {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if heading := `(?mi)^#+ \W*` + strings.ReplaceAll(link[2], "-", `\W+`) + `\W*$`; link[2] != "" && !regexp.MustCompile(heading).MatchString(read(t, target)) {
				t.Errorf("%s: %s has no heading %s", page, target, link[2])
			}
		}
	}
}
