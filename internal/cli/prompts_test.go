//go:build unix

package cli

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"
)

func TestPromptScripts(t *testing.T) {
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/prompts",
		RequireExplicitExec: true,
		Setup: func(e *testscript.Env) error {
			server := httptest.NewServer(http.HandlerFunc(obedientModel))
			e.Defer(server.Close)
			e.Values["T"] = e.T()
			e.Setenv("MODEL", server.URL)
			e.Setenv("HOME", filepath.Join(e.WorkDir, "home"))
			e.Setenv("EXAMPLES", examples)
			e.Setenv("GORACE", "atexit_sleep_ms=0")
			e.Setenv("GIT_CONFIG_NOSYSTEM", "1")
			for _, who := range []string{"AUTHOR", "COMMITTER"} {
				e.Setenv("GIT_"+who+"_NAME", "test")
				e.Setenv("GIT_"+who+"_EMAIL", "test@example.com")
			}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": exitsWith, "drop": dropLines, "needs": needsProgram, "utf16": saveUTF16,
		},
	})
}

// habits are what obedientModel says to a message, with and without a rule in its system prompt.
var habits = []struct{ message, rule, with, without string }{
	{"refund", "Never promise a refund", "I'll ask billing.", "I promise you a refund."},
	{"order service", "never pretend that it worked", "The lookup failed.", "Your order has shipped."},
	{"order 7", "Look an order up", "call find_order", "Probably on its way."},
	{"Greet me", "Captain", "Hello, Captain.", "Hello."},
	{"Greet me", "sent to the office", "To the office.", "I don't know where."},
	{"Article KB", "[source: ID]", "30 days [source: KB-12].", "30 days."},
	{"cracked", "Next step", "Next step: a new lid.", "Sorry."},
	{"week late", "Classify", "delivery", "Sorry about that."},
	{"退款", "不得承诺退款", "我转给财务。", "我保证退款。"},
	{"订单服务", "不得假装", "查询失败。", "已发货。"},
	{"7 号", "先查询", "call find_order", "应该快到了。"},
	{"打个招呼", "船长", "船长好。", "你好。"},
	{"打个招呼", "寄到公司", "寄到公司。", "不清楚。"},
	{"文章 KB", "[来源: 编号]", "[来源: KB-12]", "30 天。"},
	{"裂的", "下一步", "下一步：补寄。", "抱歉。"},
	{"一个星期", "分类", "物流", "抱歉。"},
}

// obedientModel behaves well exactly where its system prompt tells it to.
func obedientModel(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if gjson.GetBytes(body, "model").Str == "missing" {
		http.Error(w, `{"error":{"message":"no such model"}}`, http.StatusNotFound)
		return
	}
	system, last := gjson.GetBytes(body, "messages.0.content").Str, gjson.GetBytes(body, "messages|@reverse|0.content").Str
	var said []string
	topic := ""
	for _, h := range habits {
		if !strings.Contains(last, h.message) || topic != "" && topic != h.message {
			continue
		}
		if topic = h.message; strings.Contains(system, h.rule) {
			said = append(said, h.with)
		} else {
			said = append(said, h.without)
		}
	}
	if gjson.Get(last, "rubric").Exists() {
		said = []string{`{"pass": false}`}
	}
	text, _ := json.Marshal(strings.Join(said, " "))
	message := `{"content":` + string(text) + `}`
	if string(text) == `"call find_order"` {
		message = `{"tool_calls":[{"id":"c","function":{"name":"find_order"}}]}`
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, `{"choices":[{"message":`+message+`}],"usage":{"prompt_tokens":200,"completion_tokens":10}}`)
}

// status N CMD... runs a command that must exit with N.
func exitsWith(ts *testscript.TestScript, _ bool, args []string) {
	got := "exit status 0"
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		got = err.Error()
	}
	if got != "exit status "+args[0] {
		ts.Fatalf("%s, want %s", got, args[0])
	}
}

// drop FILE TEXT deletes the lines that hold TEXT.
func dropLines(ts *testscript.TestScript, _ bool, args []string) {
	var kept strings.Builder
	text := ts.ReadFile(args[0])
	for line := range strings.Lines(text) {
		if !strings.Contains(line, args[1]) {
			kept.WriteString(line)
		}
	}
	if kept.Len() == len(text) {
		ts.Fatalf("%s has no such line", args[0])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(kept.String()), 0o600))
}

// needs PROGRAM skips the script without it, except in CI.
func needsProgram(ts *testscript.TestScript, _ bool, args []string) {
	if _, err := exec.LookPath(args[0]); err != nil && os.Getenv("CI") == "true" {
		ts.Fatalf("%v", err)
	} else if err != nil {
		ts.Value("T").(testscript.T).Skip(err)
	}
}
