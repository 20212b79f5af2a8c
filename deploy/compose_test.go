//go:build linux

package deploy

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/preface/preface/internal/services"
)

const (
	remember = "Remember that my cat is called Biscuit."
	question = "What is my cat called?"
)

func saying(text string) string { return strings.Replace(hello, "Hello", text, 1) }

// awaitRecall asks until the answer is recalled: it is stored after its reply has ended.
func awaitRecall(t *testing.T, ask func() string) {
	t.Helper()
	eventually(t, func() error {
		if got := ask(); !strings.Contains(got, "Biscuit") {
			return errors.New("nothing was recalled in " + got)
		}
		return nil
	})
}

func TestComposeRemembersEachUserAndBypassesTitles(t *testing.T) {
	t.Parallel()
	x := need(t, "docker-compose")
	compose := func(env string) (string, error) {
		return x.try("", "docker-compose", "-f", "compose/compose.yaml", "--env-file", write(t, filepath.Join(x.home, "env"), env), "config", "--format=json")
	}
	if _, err := compose(""); err == nil || !strings.Contains(err.Error(), "set it in .env") {
		t.Errorf("with no secrets: %v", err)
	}
	out, err := compose("OPENAI_API_KEY=secret-key\nWEBUI_TOKEN=webui-token\nWEBUI_SECRET_KEY=k\nPREFACE_ADMIN_TOKEN=a-long-enough-admin-token\nPOSTGRES_PASSWORD=" + services.Password)
	must(t, err)
	all := gjson.Get(out, "services")
	proxy, webUI := all.Get("preface"), all.Get("open-webui.environment")
	same(t, all, "@values|#.ports|@flatten|#.host_ip", `["127.0.0.1","127.0.0.1"]`)
	port := all.Get("open-webui.ports.0.published").Str
	same(t, webUI, "[CORS_ALLOW_ORIGIN,WEBUI_SECRET_KEY]", `["http://127.0.0.1:`+port+`;http://localhost:`+port+`","k"]`)
	same(t, proxy, "environment.PGPASSWORD", all.Get("postgres.environment.POSTGRES_PASSWORD").Raw)
	_, err = os.Stat(filepath.Join(proxy.Get("build.context").Str, proxy.Get("build.dockerfile").Str))
	must(t, err)

	postgres, redis, dir := services.Postgres(t), services.Redis(t), t.TempDir()
	local := strings.NewReplacer("postgres:5432/preface", postgres.Addr+"/postgres", "redis://redis:6379", redis.URL, proxy.Get("volumes.0.target").Str, dir)
	write(t, filepath.Join(dir, "preface.yaml"), withProvider(t, read(t, filepath.Join(proxy.Get("volumes.0.source").Str, "preface.yaml"))))
	env := []string{"PREFACE_LISTEN=:0", "PREFACE_ADMIN=:0", "PREFACE_DATA=."} // the image's
	for name, value := range proxy.Get("environment").Map() {
		env = append(env, name+"="+local.Replace(value.Str))
	}
	s := serve(t, preface(t, decode[[]string](t, local.Replace(proxy.Get("command").Raw)), env))

	// say sends what Open WebUI would, given its environment. A chat's task is empty.
	chats := 0
	say := func(user, task, text string) string {
		chats++
		expand := strings.NewReplacer("{{USER_ID}}", user, "{{CHAT_ID}}", fmt.Sprint(chats), "{{TASK}}", task)
		headers := []string{"Authorization", "Bearer " + webUI.Get("OPENAI_API_KEY").Str}
		for name, value := range decode[map[string]struct{ Headers map[string]string }](t, webUI.Get("OPENAI_API_CONFIGS").Str)["0"].Headers {
			headers = append(headers, name, expand.Replace(value))
		}
		return s.call(t, webUI.Get("OPENAI_API_BASE_URL").Str+"/chat/completions", saying(text), headers...)
	}
	contains(t, say("ann", "", remember), "You are a helpful assistant.", "Bearer secret-key")
	awaitRecall(t, func() string { return say("ann", "", question) })
	if got := say("bob", "", question); strings.Contains(got, "Biscuit") {
		t.Errorf("bob got ann's memory: %s", got)
	}
	same(t, gjson.Parse(say("ann", "title_generation", question)), "sent", saying(question))
	contains(t, s.call(t, "http://127.0.0.1:8485/v1/users/ann?tenant=webui", "", "Authorization", "Bearer a-long-enough-admin-token"), "Biscuit")

	// What the store alerts rest on.
	postgres.Stop()
	eventually(t, func() error {
		contains(t, say("ann", "", question), "You are a helpful assistant.")
		if metrics := s.call(t, "http://127.0.0.1:8485/metrics", ""); !storeDown.MatchString(metrics) || !storeErrors.MatchString(metrics) {
			return errors.New("the metrics do not show that the store is down")
		}
		return nil
	})
}

var (
	storeDown   = regexp.MustCompile(`(?m)^preface_store_up\S* 0$`)
	storeErrors = regexp.MustCompile(`(?m)^preface_store_errors_total\S* [1-9]`)
)
