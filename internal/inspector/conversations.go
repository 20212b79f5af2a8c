package inspector

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/preface/preface/inject"
	"github.com/preface/preface/inject/reply"
	"github.com/preface/preface/memory"
)

// maxListed is how many conversations the page is sent.
const maxListed = 100

// A thread sums up the kept requests of one conversation.
type thread struct {
	ID    uint64 `json:"id,string"`
	Route string `json:"route"`
	API   string `json:"api"`
	Time  int64  `json:"time"` // of its latest request
	// Alias stands for the user until preface stops. User and Conversation are known only with the text.
	Alias        string `json:"alias,omitempty"`
	User         string `json:"user,omitempty"`
	Tenant       string `json:"tenant,omitempty"`
	Conversation string `json:"conversation,omitempty"`

	Requests int `json:"requests"`
	Breaks   int `json:"breaks"`
	Bytes    int `json:"bytes"`
	Stable   int `json:"stable"`
}

func (r *textReader) newThread(ctx context.Context, latest *request) *thread {
	t := &thread{ID: latest.Thread, Route: latest.route, API: latest.api.Name, Time: latest.milli}
	if latest.user != 0 {
		t.Alias = fmt.Sprintf("%06x", latest.user>>40)
	}
	if text := r.get(ctx, latest.ticket); text != nil {
		t.User, t.Tenant, t.Conversation = text.user.ID, text.user.Tenant, text.conversation
	}
	return t
}

func (t *thread) add(r *request) {
	t.Requests++
	t.Bytes += r.prefix.Bytes
	t.Stable += r.prefix.Stable
	if r.prefix.Cause != "" {
		t.Breaks++
	}
}

type threadList struct {
	Threads []*thread `json:"threads"`
	// More counts those that are left out.
	More int `json:"more"`
}

// conversations lists the latest first, of one user or with one cause of a break ("any" for all causes) if asked.
func (i *Inspector) conversations(call *http.Request) (threadList, error) {
	query := call.URL.Query()
	user, cause := i.hash(memory.User{Tenant: query.Get("tenant"), ID: query.Get("user")}), query.Get("cause")
	recent, wanted := i.recent(), map[uint64]bool{}
	for _, r := range recent {
		if (user == 0 || r.user == user) && (cause == "" || r.prefix.Cause != "" && (cause == "any" || cause == string(r.prefix.Cause))) {
			wanted[r.Thread] = true
		}
	}
	list, listed, texts := []*thread{}, map[uint64]*thread{}, i.readTexts()
	for _, r := range slices.Backward(recent) {
		if wanted[r.Thread] && listed[r.Thread] == nil && len(list) < maxListed {
			listed[r.Thread] = texts.newThread(call.Context(), &r)
			list = append(list, listed[r.Thread])
		}
		if t := listed[r.Thread]; t != nil {
			t.add(&r)
		}
	}
	return threadList{list, len(wanted) - len(list)}, nil
}

type conversation struct {
	*thread
	Steps []step `json:"steps"`
}

// A step is one request of a conversation.
type step struct {
	Serial   uint64       `json:"serial,string"`
	Previous uint64       `json:"previous,string,omitempty"`
	Time     int64        `json:"time"`
	Version  string       `json:"version"`
	Running  bool         `json:"running"`
	Cause    inject.Cause `json:"cause,omitempty"`
	At       string       `json:"at,omitempty"`
	Layers   []uint32     `json:"layers"` // bytes
	Bytes    int          `json:"bytes"`
	Stable   int          `json:"stable"`
	Tokens   int          `json:"tokens"`
	Status   int          `json:"status"` // 0 until it ends
	// Reported holds the token counts that the provider gave, by kind.
	Reported map[string]int64 `json:"reported"`
	// Text says that its text is kept.
	Text bool `json:"text"`
}

var errGone = refuse(http.StatusNotFound, "not_kept", "newer requests have taken its place, or preface has restarted")

func (i *Inspector) conversation(call *http.Request) (c conversation, err error) {
	id, _ := strconv.ParseUint(call.PathValue("thread"), 10, 64)
	requests := slices.DeleteFunc(i.recent(), func(r request) bool { return r.Thread != id })
	if len(requests) == 0 {
		return c, errGone
	}
	texts := i.readTexts()
	c.thread = texts.newThread(call.Context(), &requests[len(requests)-1])
	for _, r := range requests {
		c.add(&r)
		s := step{
			Serial: r.Serial, Previous: r.Previous, Time: r.milli, Version: r.version,
			Running: r.prefix.Running, Cause: r.prefix.Cause, At: r.prefix.At,
			Layers: r.bytes[:], Bytes: r.prefix.Bytes, Stable: r.prefix.Stable, Tokens: r.tokens,
			Status: r.status, Reported: map[string]int64{}, Text: texts.get(call.Context(), r.ticket) != nil,
		}
		for kind, count := range map[string]reply.Count{"input": r.usage.Input, "cached": r.usage.Cached, "cache_write": r.usage.CacheWrite, "output": r.usage.Output} {
			if count.Reported {
				s.Reported[kind] = count.N
			}
		}
		c.Steps = append(c.Steps, s)
	}
	return c, nil
}
