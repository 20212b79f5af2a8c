package rewrite

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
	"github.com/preface/preface/inject/reply"
	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/keeper"
)

// A lesson is what there is to learn from a user's turn, once it has its reply.
type lesson struct {
	keeper.Exchange
	user  memory.User
	epoch int64
	// fresh is set on the turn's first request.
	fresh bool
}

// remember puts the user's memory for a new turn in v, and prepares to learn from the reply.
func (r *Rewriter) remember(ctx context.Context, x *Exchange, u memory.User, req *inject.Request, visit *memory.Visit, at *inject.Standing, v *inject.Values) error {
	v.Opened = v.Now.UnixMicro()
	opened := v.Opened
	if visit.Pin != nil && !visit.Borrowed {
		opened = cmp.Or(visit.Pin.Opened, opened)
	}
	l := &lesson{user: u, fresh: at.Fresh, Exchange: keeper.Exchange{
		User: at.Message, Key: at.Key, Time: v.Now, Conversation: cmp.Or(v.Conversation, strconv.FormatInt(opened, 36)),
	}}
	if !at.Fresh {
		// The turn's own epoch, so that a later step cannot bring back what was deleted meanwhile.
		var known bool
		if l.epoch, known = visit.LoopEpoch(at.Replies); known {
			x.lesson = l
		}
		return nil
	}
	since, running := time.UnixMicro(opened).Truncate(time.Second), req.HasHistory()
	own := func(e memory.Episode) bool {
		return running && e.Conversation == l.Conversation && e.Speaker == "" && !e.Time.Before(since)
	}
	found, err := r.look(ctx, &x.Route.Memory, u, at, own, v.Now)
	if err != nil {
		return fmt.Errorf("look up the user's memory: %w", err)
	}
	v.Looked, v.Profile, v.Episodes = true, found.Profile.Lines(), found.Episodes.Lines()
	for _, f := range found.Profile {
		v.ProfileKeys += inject.KeyOf(f.Key)
	}
	for _, e := range found.Episodes {
		v.EpisodeKeys += inject.KeyOf(e.ID)
	}
	x.lesson, l.epoch = l, found.Epoch
	return nil
}

// look is Keeper.Look, less the episodes that were captured from the conversation's own turns.
func (r *Rewriter) look(ctx context.Context, m *config.Memory, u memory.User, at *inject.Standing, own func(memory.Episode) bool, now time.Time) (keeper.Remembered, error) {
	found, err := r.Keeper.Look(ctx, m, u, at.Message, at.Shown, now)
	if err != nil || !slices.ContainsFunc(found.Episodes, own) {
		return found, err
	}
	// They would crowd out the rest, and Look skips only by id.
	hits, err := r.Keeper.Recall(ctx, u, at.Message, config.MaxRecall)
	if err != nil {
		return found, err
	}
	skip := map[string]bool{}
	for _, hit := range hits {
		skip[hit.ID] = own(hit.Episode)
	}
	found, err = r.Keeper.Look(ctx, m, u, at.Message, func(id string) bool { return skip[id] || at.Shown(id) }, now)
	found.Episodes = slices.DeleteFunc(found.Episodes, own)
	return found, err
}

// hear completes the lesson with the reply.
func (l *lesson) hear(r *reply.Reply, m *config.Memory, visit *memory.Visit) {
	if len(r.Choices) == 0 {
		return
	}
	c := &r.Choices[0]
	l.Assistant, l.Final = inject.Visible(c.Text), r.Finished && len(c.Calls) == 0
	if len(c.Calls) > 0 && l.fresh && (m.Capture == "all" || m.Extract != "") {
		visit.KeepEpoch(l.epoch)
	}
}

// Probe reports whether every store answers.
func (r *Rewriter) Probe(ctx context.Context) error {
	err := r.ledger.Probe(ctx)
	if err == nil && r.Keeper != nil {
		_, err = r.Keeper.Epoch(ctx, memory.User{ID: "probe"})
	}
	return err
}
