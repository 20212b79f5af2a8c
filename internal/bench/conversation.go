package main

import (
	"fmt"
	"math/rand/v2"

	"github.com/preface/preface/internal/plainjson"
)

// stamp stands in every message, and is overwritten with a serial number each
// time that a conversation is played, so that no message is ever sent in two.
const stamp = "@@@@@@@@"

// A growing conversation takes this many turns, and has its size's nominal
// number of messages in turn nominalTurn, counted from zero.
const (
	growingTurns = 8
	nominalTurn  = 3
)

// A size describes a Chat Completions request.
type size struct {
	name, label string
	bytes       int
	messages    int // the system message included
	tools       int
	requests    int // for each connection in a round, at scale 1
}

var sizes = []size{
	{name: "1k", label: "1 KB", bytes: 1 << 10, messages: 8, requests: 400},
	{name: "64k", label: "64 KB", bytes: 64 << 10, messages: 62, tools: 12, requests: 64},
	{name: "1m", label: "1 MB", bytes: 1 << 20, messages: 602, tools: 12, requests: 8},
}

type role int

const (
	user role = iota
	assistant
	call   // the assistant calls a tool; text is the arguments
	result // the tool answers
)

type message struct {
	role         role
	text         string
	callID, tool string
}

type tool struct{ name, description, schema string }

// A conversation is in no API's shape. Its messages alternate between the
// client and the model, and the model has the last word.
type conversation struct {
	system   string
	tools    []tool
	messages []message
	nominal  int // this many messages, after the system prompt, make a request of the nominal size
}

// compose writes a conversation of the given size. Each seed gives other
// messages, and the same tools.
func compose(s size, seed int) conversation {
	a := author{rand.New(rand.NewPCG(uint64(seed), uint64(s.bytes)))}
	c := conversation{tools: composeTools(s.tools), nominal: s.messages - 1}
	cycle, systemBytes, userBytes, replyBytes := []role{user, assistant}, 215, 45, 85
	if s.tools > 0 {
		cycle, systemBytes, userBytes, replyBytes = []role{user, call, result, call, result, assistant}, 2000, 160, 400
	}
	c.system = "Session " + stamp + ". " + a.prose(systemBytes)

	results := 0
	for i := range c.nominal + 2*(growingTurns-nominalTurn) - 1 {
		m := message{role: cycle[i%len(cycle)]}
		switch m.role {
		case user:
			m.text = stamp + " " + a.prose(userBytes/2+a.IntN(userBytes))
		case assistant:
			m.text = stamp + " " + a.prose(replyBytes/2+a.IntN(replyBytes))
		case call:
			m.callID, m.tool = fmt.Sprintf("call_%s%06d", stamp, i), c.tools[a.IntN(len(c.tools))].name
			m.text = fmt.Sprintf(`{"id":"%s","query":%s,"limit":%d}`, stamp, plainjson.Quote(a.prose(30)), 1+a.IntN(50))
		case result:
			m.callID, m.tool = c.messages[i-1].callID, c.messages[i-1].tool
			if i < c.nominal {
				results++
			}
		}
		c.messages = append(c.messages, m)
	}
	if results > 0 {
		c.fillResults(a, s.bytes, results)
	}
	return c
}

// fillResults writes tool results of uneven lengths, so that the first n bring
// the nominal request to size bytes.
func (c *conversation) fillResults(a author, size, n int) {
	spare := size - newScript(*c, chat, once).turns[0].size
	mean := spare / n
	for i := range c.messages {
		m := &c.messages[i]
		if m.role != result {
			continue
		}
		share := mean
		if n > 0 {
			share = spare / n
		}
		if n != 1 {
			share = share/4 + a.IntN(share*3/2)
		}
		m.text = a.result(share)
		spare -= len(plainjson.Quote(m.text)) - len(`""`)
		n--
	}
}

func composeTools(n int) []tool {
	a := author{rand.New(rand.NewPCG(0, 0))}
	tools := make([]tool, n)
	for i := range tools {
		tools[i] = tool{
			name:        "find_" + names[i],
			description: a.prose(220),
			schema: fmt.Sprintf(`{"type":"object","properties":{"id":{"type":"string","description":%s},`+
				`"query":{"type":"string","description":%s},"limit":{"type":"integer","minimum":1,"maximum":50},`+
				`"order":{"type":"string","enum":["newest","oldest"]}},"required":["id"]}`, plainjson.Quote(a.prose(60)), plainjson.Quote(a.prose(80))),
		}
	}
	return tools
}
