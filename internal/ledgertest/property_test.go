package ledgertest

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/preface/preface/inject"
)

var seeds = flag.Int("seeds", 25, "how many seeds each property test plays")

func forSeeds(t *testing.T, test func(*testing.T, *rand.Rand)) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(uint64(seed), 1))) })
	}
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// A player is a client that acts at random, and remembers what it did that could excuse a break.
type player struct {
	*client
	random *rand.Rand
	name   string
	// script counts the requests left in which it says and hears the same as the others.
	script int
	// twin is set if nothing but content tells it from the others.
	twin bool

	// last is its latest request that was answered.
	last *exchange
	// lately has the causes that events since then allow, and ever all that have been allowed.
	lately, ever map[string]bool
	// wentBack is set if the next request takes back part of the last one.
	wentBack bool
	log      []string
}

func (p *player) did(what string, allows ...string) {
	p.log = append(p.log, what)
	for _, cause := range allows {
		p.lately[cause], p.ever[cause] = true, true
	}
}

// secret is text that only this player's requests may hold.
func (p *player) secret() string { return p.w.unique("secret-of-" + p.name) }

func TestTheProviderSeesAnAppendOrTheClientIsToldWhyNot(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand) {
		rollout := pick(random, "new", "idle", "immediate")
		settings := fmt.Sprintf("  rollout: %s\n  task_in: %s\nturn: {keep: %s, extra: %q, move: [{match: 'Fact: .*', as: fact}]}",
			rollout, pick(random, "system", "user"), pick(random, "auto", "auto", "always", "never"), pick(random, "", "", "Be brief."))
		w := newWorld(t, basic+settings)
		api, id, script := pick(random, inject.APIs...), pick(random, "", "", "User", "Conversation"), random.IntN(4)
		var players []*player
		for _, name := range []string{"ann", "bob", "cy"} {
			p := &player{
				client: w.client(api, false), random: random, name: name, script: script, twin: id == "" && script > 0,
				lately: map[string]bool{}, ever: map[string]bool{},
			}
			if p.references = api == inject.Responses && random.IntN(3) == 0; id != "" {
				p.with(id, name)
			}
			p.developer = api == inject.Responses && script%2 == 0
			players = append(players, p)
		}
		for step := range 60 {
			switch random.IntN(30) {
			case 0:
				w.restart()
			case 1:
				w.reload(strings.Replace(basic, "ONE", fmt.Sprint(step), 1) + settings)
				for _, p := range players {
					if rollout == "immediate" {
						p.did("reload", "prompt_version")
					}
				}
			}
			pick(random, players...).play(step)
		}
	})
}

func (p *player) play(step int) {
	p.respell()
	p.setValues()
	a := answer{call: p.random.IntN(3) == 0, signed: p.random.IntN(4) == 0}
	text := p.secret()
	if p.script > 0 {
		a, text = answer{text: fmt.Sprint("Reply ", p.script), call: p.script == 2}, fmt.Sprint("Question ", p.script)
		p.script--
	} else {
		p.edit()
		a.cut = p.stream && p.random.IntN(8) == 0
		if p.random.IntN(12) == 0 {
			a.refusal = "try again"
		}
	}
	switch n := len(p.history); {
	case n > 0 && p.history[n-1].role != "assistant":
		p.did("again", "expired_extra")
	case n > 0 && p.history[n-1].call != "":
		p.did("result")
		p.history = append(p.history, message{role: "tool", text: text, call: p.history[n-1].call})
	default:
		p.did("say", "expired_extra")
		p.history = append(p.history, message{role: "user", text: text})
	}
	if p.random.IntN(2) == 0 {
		p.at(step)
	}
	opening := len(p.history) == 1
	x := p.send(a)
	p.did(fmt.Sprint(x.status, " ", x.prefix()))
	if fault := p.judge(x, opening); fault != "" {
		p.w.t.Fatalf("%s, step %d, %s: %s\n%s\nnow: %s", p.api.Name, step, p.name, fault, strings.Join(p.log, "\n"), x.text())
	}
	switch {
	case x.status == http.StatusOK:
		p.last, p.wentBack = x, false
		clear(p.lately)
		p.keepReply(a)
	case a.refusal == "":
		p.stripReasoning()
	}
}

// respell changes nothing that a model reads.
func (p *player) respell() {
	flags := []*bool{&p.stream, &p.stream, &p.escapes, &p.parts, &p.marks}
	if i := p.random.IntN(8); i < len(flags) {
		*flags[i] = !*flags[i]
	}
}

func (p *player) setValues() {
	value := pick(p.random, "", p.secret())
	switch p.random.IntN(12) {
	case 0, 1, 2:
		p.with("Extra", value).system = strings.Split(p.system, "\nFact")[0]
		p.did("extra", "request_values")
	case 3:
		p.with("Task", value)
		p.did("task")
	case 4:
		p.with("Summary", value)
		p.did("summary", "request_values")
	case 5:
		p.system = strings.Split(p.system, "\n")[0] + "\nFact: " + p.secret()
		p.did("fact")
	}
}

// edit sometimes changes what has been sent before.
func (p *player) edit() {
	var users []int
	for i, m := range p.history {
		if m.role == "user" {
			users = append(users, i)
		}
	}
	if len(users) == 0 {
		return
	}
	i, last := pick(p.random, users...), p.history[len(p.history)-1]
	switch p.random.IntN(24) {
	case 0:
		p.model = p.w.unique("model")
		p.did("model", "model")
	case 1:
		p.tools = append(p.tools, p.w.unique("tool"))
		p.did("tools", "client_tools")
	case 2:
		p.system = p.secret() + p.system
		p.did("system", "client_system")
	case 3, 4:
		if last.role == "assistant" {
			p.history, p.wentBack = p.history[:len(p.history)-1], true
			p.did("regenerate", "request_values")
		}
	case 5, 6:
		if p.history[i].text, p.wentBack = p.secret(), true; p.random.IntN(3) > 0 {
			p.history = p.history[:i+1]
		} else if last.call != "" || last.role == "tool" {
			p.did("lose the note of a tool loop", "ledger_miss")
		}
		if p.did(fmt.Sprint("edit ", i), "client_history", "request_values"); i == 0 {
			p.did("edit the opening", "ledger_miss")
		}
	case 7:
		// A window that holds only what others said too could be any of theirs.
		if i > 0 && strings.HasPrefix(p.history[i].text, "secret") {
			p.history, p.wentBack = p.history[i:], true
			p.did(fmt.Sprint("trim ", i), "ledger_miss")
		}
	case 8:
		p.stripReasoning()
	}
}

func (p *player) stripReasoning() {
	for i := range p.history {
		if p.history[i].signature != "" {
			p.history[i].signature = ""
			p.did("strip reasoning", "client_history")
			// An item's id is all that is known of a reply that comes by reference.
			if p.references {
				p.wentBack = true
				p.did("other references", "ledger_miss", "request_values")
			}
		}
	}
}

// keepReply stores a reply as clients do: not always as it came.
func (p *player) keepReply(a answer) {
	reply := &p.history[len(p.history)-1]
	switch p.random.IntN(6) {
	case 0:
		reply.signature = ""
	case 1:
		reply.text = "\n" + reply.text + " "
	case 2:
		if a.cut && !p.references {
			reply.text, reply.signature, p.wentBack = reply.text[1:], "", true
			p.did("keep part of a cut reply", "ledger_miss", "request_values")
		}
	}
}

var (
	secrets     = regexp.MustCompile(`secret-of-([a-z]+)`)
	breakHeader = regexp.MustCompile(`^break; cause=([a-z_]+); at=(model|tools\[\d+\]|system|system:\d+|messages\[\d+\])$`)
)

// judge holds X-Preface-Prefix against what the provider saw, and returns what is wrong.
func (p *player) judge(x *exchange, opening bool) string {
	for _, secret := range secrets.FindAllStringSubmatch(x.text(), -1) {
		if secret[1] != p.name {
			return "it was given " + secret[0]
		}
	}
	if strings.Count(x.text(), "ROLE-") != 1 {
		return "the prompt is not there once"
	}
	if opening != (x.prefix() == "new") {
		return "only an opening is new"
	}
	said := append(breakHeader.FindStringSubmatch(x.prefix()), "", "", "")
	cause, place := said[1], said[2]
	if x.status != http.StatusOK && !strings.Contains(string(x.reply), "try again") && !inject.Cause(cause).ClientEdit() {
		return "the provider refused, and not for the client's edit: " + string(x.reply)
	}
	if opening {
		return ""
	}

	at := x.difference(&p.last.prompt)
	switch {
	case cause == "" && x.prefix() != "stable":
		return "the header is malformed"
	case cause == "" && at != "" && !p.extendsAnotherBranch(x):
		return "it is called stable, but differs at " + at + " from\n" + p.last.text()
	case cause == "":
	case p.twin && (cause == "ledger_miss" || cause == "request_values"):
		// Another player's entry may have collided with one of its own at any time.
	case p.wentBack || p.twin:
		// It may be compared with an earlier request than its last.
		if !p.ever[cause] {
			return "nothing ever happened to cause that"
		}
	case !p.lately[cause]:
		return "nothing happened to cause that"
	case !p.explains(cause, place, at, x):
		return fmt.Sprintf("it differs at %q from\n%s", at, p.last.text())
	}
	return ""
}

// explains reports whether a cause and its place fit the first difference.
func (p *player) explains(cause, place, at string, x *exchange) bool {
	i, err := strconv.Atoi(at)
	switch {
	case at == "model":
		return cause == "model"
	case at == "tools":
		return cause == "client_tools" && place == fmt.Sprintf("tools[%d]", len(p.last.tools))
	case at == "system":
		return cause == "client_system" && place == "system:1" || place == "system" && (cause == "prompt_version" || cause == "request_values")
	case err != nil || place != p.place(i):
		return false
	}
	had, has := strings.Contains(p.last.messages[i], "[This turn only]"), strings.Contains(x.messages[i], "[This turn only]")
	return cause == "expired_extra" && had && !has || cause == "request_values" && has || cause == "client_history" && !had && !has
}

// extendsAnotherBranch reports whether x, which does not extend the player's last request, is
// as good as one that does: the provider has answered all that comes before its newest reply.
func (p *player) extendsAnotherBranch(x *exchange) bool {
	said := slices.DeleteFunc(slices.Clone(p.history), func(m message) bool { return m.role == "assistant" })
	reach := said[max(len(said)-2, 0)].text
	if p.twin {
		// Its edit cannot be told from the next turn of a twin who has not gone on yet.
		reach = said[0].text
	}
	provider := p.w.provider
	provider.mu.Lock()
	defer provider.mu.Unlock()
	return (p.twin || p.wentBack) && slices.ContainsFunc(provider.answered, func(r received) bool {
		return r.message.id != x.message.id && x.difference(&r.prompt) == "" && strings.Contains(r.text(), reach)
	})
}
