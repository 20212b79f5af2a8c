package inspector

import (
	"bytes"
	"context"
	"strings"
	"time"

	"github.com/preface/preface/inject"
	"github.com/preface/preface/memory"
	"github.com/preface/preface/proxy/rewrite"
)

const (
	maxText  = 4 << 20  // bytes of one request
	maxTexts = 32 << 20 // of them all
	// epochLimit is how long the store may take to say whether a user has had a delete.
	epochLimit = time.Second
)

// text is a request as it was sent. It is immutable.
type text struct {
	user         memory.User
	epoch        int64 // of the user's memory
	conversation string
	endpoint     inject.Endpoint
	body         []byte
}

func (t *text) size() int {
	return len(t.body) + len(t.user.ID) + len(t.conversation) + len(t.endpoint.Model)
}

// copyText returns nil for a request that is too large, or whose user's deletes could not be followed.
func (i *Inspector) copyText(in *rewrite.Incoming, x *rewrite.Exchange) *text {
	t := &text{user: memory.User{Tenant: in.Tenant, ID: x.User}, conversation: x.Conversation, endpoint: in.Endpoint, body: x.Body}
	if t.size() > maxText {
		return nil
	}
	var known bool
	if t.epoch, known = x.Epoch(); !known {
		var err error
		if t.epoch, err = i.epoch(context.Background(), t.user); err != nil {
			return nil
		}
	}
	t.body, t.endpoint.Model = bytes.Clone(t.body), strings.Clone(t.endpoint.Model)
	t.user.ID, t.conversation = strings.Clone(t.user.ID), strings.Clone(t.conversation)
	return t
}

func (i *Inspector) epoch(ctx context.Context, u memory.User) (int64, error) {
	if i.Keeper == nil || u.ID == "" {
		return 0, nil
	}
	ctx, cancel := context.WithTimeout(ctx, epochLimit)
	defer cancel()
	return i.Keeper.Epoch(ctx, u)
}

// A textReader hands out text for one call of the page's, but none from before a delete.
type textReader struct {
	*Inspector
	epochs map[memory.User]int64
	failed bool
}

func (i *Inspector) readTexts() *textReader {
	return &textReader{Inspector: i, epochs: map[memory.User]int64{}}
}

// get returns nil if the request's text is not kept.
func (r *textReader) get(ctx context.Context, ticket Ticket) *text {
	r.mu.Lock()
	t := r.texts.get(ticket)
	r.mu.Unlock()
	if t == nil || r.failed {
		return nil
	}
	epoch, known := r.epochs[t.user]
	if !known {
		var err error
		if epoch, err = r.epoch(ctx, t.user); err != nil {
			r.failed = true
			return nil
		}
		r.epochs[t.user] = epoch
		if epoch > 0 {
			r.mu.Lock()
			r.texts.dropIf(func(old *text) bool { return old.epoch < epoch && old.user == t.user })
			r.mu.Unlock()
		}
	}
	if t.epoch < epoch {
		return nil
	}
	return t
}

// texts holds the latest requests' text, within maxTexts.
type texts struct {
	kept [maxRequests]*text
	// Tickets after gone, and up to last, may have a text.
	gone, last Ticket
	size       int
}

// put takes the text, or nil, of each ticket in turn.
func (s *texts) put(ticket Ticket, t *text) {
	if t != nil {
		s.size += t.size()
	}
	for s.size > maxTexts || ticket-s.gone > maxRequests {
		s.gone++
		s.drop(int(s.gone % maxRequests))
	}
	s.kept[ticket%maxRequests], s.last = t, ticket
}

func (s *texts) get(ticket Ticket) *text {
	if ticket <= s.gone || ticket > s.last {
		return nil
	}
	return s.kept[ticket%maxRequests]
}

func (s *texts) drop(place int) {
	if t := s.kept[place]; t != nil {
		s.size -= t.size()
		s.kept[place] = nil
	}
}

func (s *texts) dropIf(stale func(*text) bool) {
	for place, t := range &s.kept {
		if t != nil && stale(t) {
			s.drop(place)
		}
	}
}
