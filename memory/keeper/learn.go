package keeper

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/preface/preface/config"
	"github.com/preface/preface/memory"
)

// maxCaptured is the most characters that are kept of one side of an exchange.
const maxCaptured = 4000

// An Exchange is the newest user message and the reply to it, as the client
// and the model wrote them.
type Exchange struct {
	User, Assistant, Conversation string
	Key                           [16]byte // the same for the same turn sent twice
	Time                          time.Time
	Final                         bool // the reply calls no tool
}

// Learn stores what m says to capture of x, durably, and queues the rest of
// the learning. It stores nothing if u has had a deletion since epoch.
func (k *Keeper) Learn(ctx context.Context, m *config.Memory, u memory.User, epoch int64, x Exchange, ask Asker) error {
	if m.Capture == "off" && m.Extract == "" {
		return nil
	}
	if x.User = ownWords(x.User); x.User == "" {
		return nil
	}
	// once names one piece of work, for one user between two deletions.
	once := func(parts ...string) string {
		return hashID(append(parts, u.Tenant, u.ID, strconv.FormatInt(epoch, 10))...)
	}
	if m.Extract != "" && x.Final && ask != nil {
		if words, ok := keepable(x.User); ok && k.learned.add(once("extract", string(x.Key[:]), words)) {
			k.enqueue(extraction{u, epoch, m.Extract, words, ask})
		}
	}

	e, ok := capture(m.Capture, x)
	if !ok {
		return nil
	}
	work := once("capture", string(x.Key[:]), e.Text)
	if k.learned.has(work) {
		return nil
	}
	err := k.storeEpisodes(ctx, u, epoch, memory.Episodes{e})
	if err == nil {
		k.learned.add(work)
	} else if errors.Is(err, memory.ErrStale) {
		return nil
	}
	return err
}

// capture returns the episode that x becomes, if any. Its ID is the same
// whenever and wherever x is sent again.
func capture(mode string, x Exchange) (e memory.Episode, ok bool) {
	switch {
	case mode == "all" && x.Final && strings.TrimSpace(x.Assistant) != "":
		// A reply can repeat a secret without its label, so either side's spoils both.
		asked, ok1 := keepable(x.User)
		answered, ok2 := keepable(x.Assistant)
		e.ID, e.Text, ok = hashID("exchange", string(x.Key[:]), asked), "User: "+asked+"\nAssistant: "+answered, ok1 && ok2
		if strings.ContainsFunc(asked, func(r rune) bool { return unicode.Is(unicode.Han, r) }) {
			e.Text = "用户：" + asked + "\n助手：" + answered
		}
	case mode != "off":
		e.Text, ok = keepable(toRemember(x.User))
		e.ID = hashID("request", e.Text)
	}
	e.Time = x.Time.UTC().Truncate(time.Second)
	e.Conversation = strings.ToValidUTF8(clip(x.Conversation, MaxName/4), "")
	return e, ok
}

// keepable returns as much of text as is ever kept, unless that is nothing or holds a secret.
func keepable(text string) (string, bool) {
	text = strings.TrimSpace(text)
	// The check reads on, or the cut could leave half a card number unrecognised.
	if text == "" || Sensitive(clip(text, maxCaptured+200)) {
		return "", false
	}
	if kept := clip(text, maxCaptured); kept != text {
		text = kept + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD"), true
}

// recent remembers the last few thousand pieces of work, so that a retry or a
// step of a tool loop costs no second write and no second call of a model.
type recent struct {
	mu           sync.Mutex
	newer, older map[string]bool
}

const recentSize = 4096

func (r *recent) has(work string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.newer[work] || r.older[work]
}

// add reports whether work is new.
func (r *recent) add(work string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.newer[work] || r.older[work] {
		return false
	}
	if r.newer == nil || len(r.newer) == recentSize {
		r.newer, r.older = map[string]bool{}, r.newer
	}
	r.newer[work] = true
	return true
}
