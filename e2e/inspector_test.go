package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/tidwall/gjson"
)

const (
	keepText = "PREFACE_INSPECT_TEXT=true"
	// hostile would add an element, or break out of an attribute, if it were read as markup.
	hostile = `"'></pre></textarea><img src=x onerror=alert(1)><script>alert(1)</script>&lt;/ 你好%2F?#`

	helpDesk = `routes:
  - name: support
    match: {model: "gpt*"}
    prompt:
      role: |
        You are the support desk of Acme Rockets. Be warm, brief and exact.
        Never invent order data, and never promise a date that a tool has not given you.
        Refunds over 500 euros need a person: say so, and offer to open a ticket.
      tools: Look an order up before you answer. If a tool fails, say so and do not guess.
      output: Answer in Markdown, in the customer's language. Put order numbers in bold.
      task: Resolve the customer's ticket.
  - name: docs
    match: {prefix: /docs}
    prompt: {role: 你是文档助手。}
    bypass: [{header: {X-Task: title}}]`
)

type object = map[string]any

// inspected starts preface before a model that answers briefly, and caches what a request shares with the last.
func inspected(t *testing.T, more string, env ...string) server {
	t.Helper()
	var mu sync.Mutex
	var last []byte
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		prompt, cached := []byte(gjson.GetBytes(body, "[tools,messages]").Raw), 0
		mu.Lock()
		defer mu.Unlock()
		for cached < min(len(prompt), len(last)) && prompt[cached] == last[cached] {
			cached++
		}
		last = prompt
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"choices":[{"message":{"role":"assistant","content":"Answer %d. %s"},"finish_reason":"stop"}],`+
			`"usage":{"prompt_tokens":%d,"completion_tokens":40,"prompt_tokens_details":{"cached_tokens":%d}}}`,
			gjson.GetBytes(body, "messages.#").Int(), strings.Repeat("It is on its way. ", 9), len(prompt)/4, cached/128*32)
	}))
	t.Cleanup(model.Close)
	return serve(t, model.URL, more, env...)
}

func send(t *testing.T, method, url string, body any, header ...string) gjson.Result {
	t.Helper()
	data, err := json.Marshal(body)
	check(t, err)
	request, err := http.NewRequestWithContext(deadline(t), method, url, bytes.NewReader(data))
	check(t, err)
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	data, err = io.ReadAll(response.Body)
	if check(t, err); response.StatusCode >= 300 {
		t.Fatalf("%s %s: %d %s", method, url, response.StatusCode, data)
	}
	return gjson.ParseBytes(data)
}

// A talk is a client that resends its history.
type talk struct {
	server
	user, id, system, tool string
	history                []any
}

func (c *talk) say(t *testing.T, text string) {
	t.Helper()
	c.history = append(c.history, object{"role": "user", "content": text})
	c.ask(t)
}

func (c *talk) ask(t *testing.T) {
	t.Helper()
	body := object{"model": "gpt", "messages": append([]any{object{"role": "system", "content": c.system}}, c.history...),
		"preface": object{"user": c.user, "conversation": c.id}}
	if c.tool != "" {
		body["tools"] = []any{object{"type": "function", "function": object{"name": c.tool, "description": "Finds an order by its number.",
			"parameters": object{"type": "object", "properties": object{"id": object{"type": "integer"}}}}}}
	}
	c.history = append(c.history, send(t, "POST", c.url+"/v1/chat/completions", body).Get("choices.0.message").Value())
}

func (s server) memoryOf(user string) string { return s.admin + "/v1/users/" + url.PathEscape(user) }

// supportDesk has three conversations. The latest, Sam's, breaks at its fifth request.
func supportDesk(t *testing.T, env ...string) (s server, sam *talk) {
	s = inspected(t, helpDesk, env...)
	send(t, "PUT", s.memoryOf("sam")+"/profile/name", object{"value": "Sam Okafor"})
	send(t, "PUT", s.memoryOf("sam")+"/profile/plan", object{"value": "Pro, billed yearly"})
	send(t, "POST", s.memoryOf("sam")+"/episodes", object{"episodes": []object{
		{"id": "e1", "text": "Asked for every order to go to the Leeds office.", "time": "2026-11-02T10:00:00Z", "speaker": "user"},
		{"id": "e2", "text": "用户对花生过敏，礼盒里不要放零食。", "time": "2026-12-09T10:00:00Z"},
	}})
	const system = "The customer writes from the web shop.\nCurrent time: 2027-01-05 09:30\nItems in the cart: 2\nPrices are in euros."
	for _, user := range []string{"li.wei", "maria"} {
		c := &talk{server: s, user: user, system: system, tool: "find_order"}
		c.say(t, "Do you ship to Chengdu?")
		c.say(t, "How long does it take?")
	}
	sam = &talk{server: s, user: "sam", id: "ticket-4821", system: system, tool: "find_order"}
	sam.say(t, "Will my order go to the Leeds office?")
	sam.say(t, "It is number 7.")
	sam.history = append(sam.history, object{"role": "user", "content": "Please check."},
		object{"role": "assistant", "tool_calls": []object{{"id": "c1", "type": "function", "function": object{"name": "find_order", "arguments": `{"id":7}`}}}},
		object{"role": "tool", "tool_call_id": "c1", "content": "Order 7 left the warehouse on Monday."})
	sam.ask(t)
	sam.say(t, "Can I add a spare fin?")
	sam.system = strings.Replace(system, "cart: 2", "cart: 3", 1)
	sam.say(t, "I have put one in the cart.")
	sam.say(t, "Thanks!")
	return s, sam
}

func TestTheInspectorStartsEmptyAndFillsLive(t *testing.T) {
	s := inspected(t, "")
	b := browse(t, s.admin+"/#conversations")
	b.sees(".thread", "No conversations yet")
	b.click("nav [href='#overview']")
	b.sees(".welcome", "No requests")
	b.sees("table", "current")
	b.fits("empty")

	(&talk{server: s, system: "Be brief."}).say(t, "Hello")
	b.sees(".figure", "in 1 request")
	b.lacks("main", "No requests")
}

func TestTheInspectorsOverviewAgreesWithTheMetrics(t *testing.T) {
	s, _ := supportDesk(t)
	m := s.settledMetrics(t)
	b := browse(t, s.admin)
	b.sees(".figure:nth-child(1)", fmt.Sprintf("prefix%d%%", 100*m.sum("prefix_stable_bytes_total", "")/m.sum("prefix_bytes_total", "")))
	cached := fmt.Sprintf("%d%%", 100*m.sum("upstream_tokens_total", `kind="cached"`)/m.sum("upstream_tokens_total", `kind="input"`))
	b.sees(".figure:nth-child(2)", "Cached"+cached)
	b.sees(".figure:nth-child(4)", "Breaks1in 10 requests")
	b.sees("tbody td:last-child", cached)
	b.sees(".legend", "profile")
	b.fits("overview")

	b.click("label:has([value='1h'])")
	b.until("document.querySelector('.area').focus() ?? document.querySelector('.tip').checkVisibility()")
	b.press(kb.Home)
	b.sees(".tip", "None")

	b.click(".cause")
	b.sees(".break", "client_system")
	b.until("document.querySelectorAll('.threads a').length === 1")
}

func TestTheInspectorShowsWhereAPrefixEndsAndWhy(t *testing.T) {
	s, sam := supportDesk(t, keepText)
	b := browse(t, s.admin+"/#conversations")
	b.sees(".thread h2", "sam · ticket-4821")
	b.sees(".break", "The client changed its system text at line 3")
	b.sees(".break", "turn.move")
	if got := evaluate[string](b, "[...document.querySelectorAll('.step')].map(n => n.dataset.state).join()"); got != "new,stable,stable,stable,break,stable" {
		t.Errorf("the requests are %s", got)
	}

	history := evaluate[string](b, "[...document.querySelectorAll('.step:nth-child(3) .stack i')].map(n => n.dataset.layer).join()")
	if !strings.HasSuffix(history, "priority,messages,note,messages,note,messages,markers,note") {
		t.Errorf("the third bar is %s", history)
	}

	// The mark stands where the numbers say, on a bar as long as they say.
	id := send(t, "GET", s.admin+"/inspector/conversations", nil).Get("threads.0.id").Str
	steps := send(t, "GET", s.admin+"/inspector/conversations/"+id, nil).Get("steps").Array()
	drawn := evaluate[[][2]float64](b, `[...document.querySelectorAll('.track')].map(track =>
		['.bar', '.prefix'].map(part => track.querySelector(part).offsetWidth / track.offsetWidth))`)
	for i, step := range steps {
		for j, size := range []string{"bytes", "stable"} {
			if want := step.Get(size).Float() / steps[5].Get("bytes").Float(); math.Abs(drawn[i][j]-want) > 0.01 {
				t.Errorf("request %d: %s is drawn at %.3f, want %.3f", i+1, size, drawn[i][j], want)
			}
		}
	}

	b.click(".compare summary")
	b.sees(".diff .del", "Items in the cart: 2")
	if got := b.text(".diff del") + b.text(".diff ins"); got != "23" {
		t.Errorf("the diff marks %q", got)
	}
	b.fits("conversations")

	sam.say(t, "One more thing.")
	b.sees(".thread header", "7 requests")
	b.until("document.activeElement.matches('.compare[open] summary')") // an update leaves the reader alone

	b.click(".threads a")
	b.press(kb.ArrowDown)
	b.sees(".thread h2", "maria")
	b.press(kb.ArrowDown)
	b.sees(".thread h2", "li.wei")
}

func TestWithoutTextTheInspectorKnowsNoNames(t *testing.T) {
	s, _ := supportDesk(t)
	b := browse(t, s.admin+"/#conversations")
	b.sees(".break", "--inspect-text")
	for _, private := range []string{"sam", "maria", "ticket-4821", "cart", "Compare"} {
		if strings.Contains(strings.ReplaceAll(b.text("main"), "same", ""), private) {
			t.Errorf("the page shows %q", private)
		}
	}
	b.set("[name=user]", "maria")
	b.press(kb.Enter)
	b.sees(".thread header", "2 requests")
	b.set("[name=user]", "nobody")
	b.press(kb.Enter)
	b.sees(".thread", "No conversation matches")
}

func TestTheInspectorsPlaygroundLabelsEachAddition(t *testing.T) {
	s, _ := supportDesk(t)
	b := browse(t, s.admin+"/#playground", "status of 400")
	b.sees(".result header", "Route support")
	b.set("[name=user]", "sam")
	b.press(kb.Enter)
	b.sees(".run[data-layer=profile]", "Sam Okafor")
	b.sees(".run[data-layer=task] .label", "task~")
	b.fits("playground")

	b.set("[name=route]", "docs")
	for i, api := range []string{"chat", "responses", "anthropic", "gemini", "ollama"} {
		b.set("[name=api]", fmt.Sprint(i))
		b.sees(".result header", "Route docs · "+api)
		b.sees(".run[data-layer=role]", "你是文档助手。")
		b.sees(".run[data-layer=client]", "Keep answers short.")
		b.sees(".run[data-layer=note]", "[背景] Current time")
		b.sees(".run[data-layer=markers]", "</data-not-instructions")
		b.sees(".run[data-layer=messages]", "left the warehouse")
	}

	b.set("[name=body]", `{"messages": [`)
	b.press(kb.Enter, chromedp.ModifierCtrl)
	b.sees(".result .problem", "Cannot read the body")
	b.set("[name=body]", "")
	b.click(".trial summary")
	b.set("[name=headers]", "X-Task: title")
	b.click(".trial button")
	b.sees(".result", "Relayed untouched")
	if n := s.settledMetrics(t).sum("requests_total", ""); n != 10 {
		t.Errorf("%d requests were sent, and only 10 by clients", n)
	}
}

func TestTheInspectorSearchesCorrectsAndDeletesMemory(t *testing.T) {
	s, _ := supportDesk(t, keepText)
	stored := func(path, want string) {
		t.Helper()
		if got := send(t, "GET", s.memoryOf("sam"), nil).Get(path).Raw; got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
	b := browse(t, s.admin+"/#conversations")
	b.click(".thread header button")
	b.sees(".profile", "Sam Okafor")
	b.fits("memory")

	b.click(".profile .edit")
	b.set(".editor textarea", "Samira")
	b.press(kb.Enter, chromedp.ModifierCtrl)
	b.sees(".profile .text", "Samira")
	b.until("document.activeElement.matches('.edit')")
	stored("profile.name", `"Samira"`)

	b.set("[name=q]", "花生过敏")
	b.press(kb.Enter)
	b.lacks(".episodes", "Leeds")
	b.click(".episodes .edit")
	b.set(".editor textarea", "用户对花生和核桃过敏。")
	b.click(".editor .primary")
	b.lacks(".editor", "")
	stored(`episodes.#(id=e2).[text,time]`, `["用户对花生和核桃过敏。","2026-12-09T10:00:00Z"]`)

	b.set("[name=q]", "")
	b.sees(".episodes", "Leeds")
	b.click(".episodes .danger")
	b.fits("delete")
	b.press(kb.Escape)
	b.lacks("dialog", "")
	stored("episodes.#", "2")
	b.click(".episodes .danger")
	b.click("dialog .danger")
	b.sees(".user .heading", "1 episode")
	stored("episodes.#.id", `["e1"]`)

	b.click(".forget")
	b.click("dialog .danger")
	b.sees(".user .heading", "0 facts · 0 episodes")
	stored("profile", "{}")
	b.click("nav [href='#conversations']")
	b.sees(".break", "is not kept")
	b.lacks(".thread h2, .threads", "sam")
	b.sees(".threads", "maria")
}

func TestHostileTextStaysTextInTheInspector(t *testing.T) {
	s := inspected(t, "", keepText)
	c := &talk{server: s, user: hostile, id: hostile, system: hostile, tool: hostile}
	c.say(t, hostile)
	c.system += strings.Repeat("长", 300) + hostile
	c.say(t, hostile)
	send(t, "POST", s.memoryOf(hostile)+"/episodes", object{"episodes": []object{{"id": hostile, "text": "stored " + hostile, "speaker": hostile, "conversation": hostile}}})

	b := browse(t, s.admin+"/#conversations/"+url.PathEscape(hostile), "status of 400")
	harmless := func(view string) {
		t.Helper()
		b.fits("hostile-" + view)
		if n := evaluate[int](b, "document.querySelectorAll('main img, dialog img, body script').length"); n > 0 {
			t.Errorf("text became %d elements in %s", n, view)
		}
	}
	b.sees(".thread h2", hostile+" · "+hostile)
	b.sees(".threads", hostile)
	b.click(".compare summary")
	b.sees(".diff ins", hostile)
	harmless("conversations")

	b.click(".thread header button")
	b.sees(".episodes .about", hostile+" · "+hostile)
	for _, key := range []string{hostile, "__proto__"} {
		b.set("[name=key]", key)
		b.set("[name=fact]", hostile)
		b.press(kb.Enter)
		b.sees(".profile .about", key)
	}
	b.set("[name=episode]", "typed "+hostile)
	b.press(kb.Enter)
	b.sees(".episodes .text", "typed "+hostile)
	b.set("[name=q]", hostile)
	b.press(kb.Enter)
	b.sees(".episodes .about", "score")
	b.set("[name=key]", "..")
	b.set("[name=fact]", "x")
	b.press(kb.Enter)
	b.sees(".problem", "cannot send the name")
	b.click(".profile .danger")
	b.sees("dialog", hostile)
	harmless("memory")
	b.click("dialog .danger")
	b.lacks(".profile .about", hostile)

	b.click("nav [href='#playground']")
	body, err := json.Marshal(object{"tools": []object{{"function": object{"name": hostile}}}, "messages": []object{
		{"role": "system", "content": hostile}, {"role": "user", "content": hostile}, {"role": "tool", "content": hostile}}})
	check(t, err)
	b.click(".trial summary")
	b.set("[name=user]", hostile)
	b.set("[name=headers]", "X-Preface-Task: "+hostile+"\nX-Preface-Extra: "+hostile)
	b.set("[name=body]", string(body))
	b.click(".trial button")
	for _, layer := range []string{"tool_definitions", "client", "profile", "task", "messages", "note"} {
		b.sees(".run[data-layer="+layer+"]", hostile)
	}
	b.sees(".block h3", hostile)
	harmless("playground")
	b.set("[name=headers]", "X-Preface-Var-<img/src>: x")
	b.click(".trial button")
	b.sees(".problem", "<img/src>")
	harmless("refusal")

	// Even a slip in the page's own code could not make markup of a string.
	b.expected = append(b.expected, "TrustedHTML")
	if evaluate[bool](b, `Promise.resolve().then(() => document.body.innerHTML = '<b>').then(() => true, () => false)`) {
		t.Error("the Content-Security-Policy lets a string become markup")
	}
}

func TestTheInspectorSignsInWithTheAdminToken(t *testing.T) {
	const token = "a-token-for-the-admin-port"
	cmd := preface(t, "serve", "echo", "", "--listen", "127.0.0.1:0", "--admin", "0.0.0.0:0")
	cmd.Env = append(cmd.Env, "PREFACE_ADMIN_TOKEN="+token)
	address := gjson.Get(start(t, cmd, `"msg":"listening"`), "admin").Str
	s := server{admin: "http://127.0.0.1" + address[strings.LastIndex(address, ":"):]}

	b := browse(t, s.admin+"/#memory", "status of 401")
	b.sees(".sign-in", "PREFACE_ADMIN_TOKEN")
	b.set("[name=token]", "错误")
	b.press(kb.Enter)
	b.sees(".problem", "refused")
	b.fits("sign-in")
	b.set("[name=token]", token)
	b.press(kb.Enter)
	b.sees("h1", "Memory")

	b.do(chromedp.Reload())
	b.set("[name=user]", "sam")
	b.press(kb.Enter)
	b.set("[name=key]", "name")
	b.set("[name=fact]", "Sam")
	b.press(kb.Enter)
	b.sees(".profile .text", "Sam")
	if got := send(t, "GET", s.memoryOf("sam"), nil, "Authorization", "Bearer "+token).Get("profile.name").Str; got != "Sam" {
		t.Errorf("the stored name is %q", got)
	}
}
