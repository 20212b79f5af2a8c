package main

import (
	"bytes"
	"fmt"
	"sync/atomic"

	"github.com/preface/preface/internal/plainjson"
)

// A mode is a way to play a conversation.
type mode int

const (
	once     mode = iota // one request of the nominal size
	growing              // growingTurns requests, each with the reply to the one before
	streamed             // as once, with a reply of streamEvents events
)

const streamEvents = 200

// A script is a conversation rendered ahead of time, so that playing it costs
// only a new stamp and a write.
type script struct {
	shape   *shape
	history []byte // a request's body is a prefix of history, then closing
	closing []byte
	turns   []turn
	stamps  [][]byte // every place in history and the replies that holds the stamp
}

type turn struct {
	cut     int      // the length of the prefix of history
	size    int      // of the body
	results int      // tool results in the body
	reply   []byte   // the reply's body, or
	events  [][]byte // its events
}

func newScript(c conversation, s *shape, m mode) *script {
	first, last, options := c.nominal, c.nominal, ""
	switch m {
	case growing:
		first -= 2 * nominalTurn
		last = first + 2*(growingTurns-1)
	case streamed:
		options = `,"stream":true,"stream_options":{"include_usage":true}`
	}
	sc := &script{shape: s, history: []byte(fill(s.head, "$system", plainjson.Quote(c.system))), closing: []byte(s.closing(c.tools, options))}
	results := 0
	for i, msg := range c.messages[:last] {
		if i > 0 {
			sc.history = append(sc.history, ',')
		}
		sc.history = append(sc.history, spell(s.messages[msg.role], msg)...)
		if msg.role == result {
			results++
		}
		if i+1 < first || i%2 == 1 {
			continue
		}
		t := turn{cut: len(sc.history), size: len(sc.history) + len(sc.closing), results: results}
		if m == streamed {
			for _, event := range chatEvents(streamEvents) {
				t.events = append(t.events, sc.stamped([]byte(event)))
			}
		} else {
			t.reply = sc.stamped([]byte(s.answer(c.messages[i+1], fmt.Sprintf("%s%06d", stamp, i))))
		}
		sc.turns = append(sc.turns, t)
	}
	sc.stamped(sc.history)
	return sc
}

// stamped notes where text holds the stamp, and returns text.
func (s *script) stamped(text []byte) []byte {
	for rest := text; ; {
		i := bytes.Index(rest, []byte(stamp))
		if i < 0 {
			return text
		}
		s.stamps = append(s.stamps, rest[i:i+len(stamp)])
		rest = rest[i+len(stamp):]
	}
}

var serial atomic.Uint32

// renew turns the script into a conversation that nobody has seen.
func (s *script) renew() {
	next := fmt.Appendf(nil, "%08x", serial.Add(1))
	for _, place := range s.stamps {
		copy(place, next)
	}
}
