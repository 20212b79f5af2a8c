// Package analyze replays a log of request bodies, with and without preface's
// rewrite, and reports how much of each prompt a provider could have cached.
// It sends nothing, and its ledger is in memory.
package analyze

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
	"github.com/preface/preface/memory"
	"github.com/preface/preface/proxy/rewrite"
)

// Report is what a log shows.
type Report struct {
	Requests      int
	Without, With Tally
	// Bypassed and Continuations count requests that were left out. Only the
	// provider knows what a continuation's history holds.
	Bypassed, Continuations int
	// Unread counts lines that are not requests, and Faults says why for the first few.
	Unread int
	Faults []string
	// Rules counts the breaks that each turn.move rule would have prevented.
	Rules map[string]int
}

// Tally is one side of the comparison.
type Tally struct {
	Bytes, StableBytes int
	// Tokens is an estimate, as is the part of it outside the stable prefix.
	Tokens, UncachedTokens int
	// Breaks counts each cause at each place.
	Breaks map[inject.Cause]map[string]int
}

const maxFaults = 5

// Run reads a log with one request a line. path is that of requests that give
// none; if it is empty, the body's keys tell the API.
func Run(ctx context.Context, cfg *config.Config, log io.Reader, path string) (*Report, error) {
	direct, err := transparent(cfg)
	if err != nil {
		return nil, err
	}
	report := &Report{Rules: map[string]int{}}
	without, with := newSide(direct, &report.Without), newSide(cfg, &report.With)
	with.rules = report.Rules

	lines := bufio.NewScanner(log)
	// A body that is logged as a string takes more room than it did.
	lines.Buffer(make([]byte, 0, 1<<20), 2*cfg.Limits.Body+1<<20)
	n := 0
	for lines.Scan() {
		n++
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		in, err := readLine(line, path, n)
		if err == nil {
			err = report.add(ctx, in, without, with)
		}
		if err != nil {
			if report.Unread++; report.Unread <= maxFaults {
				report.Faults = append(report.Faults, fmt.Sprintf("line %d: %v", n, err))
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, fmt.Errorf("line %d is far larger than limits.body", n+1)
	}
	return report, lines.Err()
}

// transparent returns cfg with every route leaving requests as they are.
func transparent(cfg *config.Config) (*config.Config, error) {
	prompt, err := inject.Transparent()
	direct := *cfg
	direct.Routes = nil
	for _, route := range cfg.Routes {
		bare := *route
		bare.Policy = inject.Policy{Prompt: prompt}
		direct.Routes = append(direct.Routes, &bare)
	}
	return &direct, err
}

func (r *Report) add(ctx context.Context, in *rewrite.Incoming, without, with *side) error {
	req, err := inject.Read(in.Endpoint, in.Body, with.cfg.Limits)
	if err != nil {
		return err
	}
	defer req.Release()
	if req.Continues != "" {
		r.Continuations++
		return nil
	}
	req.Replies(inject.Chain{})

	rewritten, err := with.send(ctx, in, req)
	if err != nil {
		return err
	}
	if rewritten.Bypassed {
		r.Bypassed++
		return nil
	}
	direct, err := without.send(ctx, withoutControls(in, req), req)
	if err != nil {
		return err
	}
	r.Requests++
	r.With.count(rewritten)
	r.Without.count(direct)
	return nil
}

func (t *Tally) count(x *rewrite.Exchange) {
	p, tokens := x.Prefix, x.Sizes[inject.LayerTotal].Tokens
	t.Bytes, t.StableBytes, t.Tokens = t.Bytes+p.Bytes, t.StableBytes+p.Stable, t.Tokens+tokens
	t.UncachedTokens += min(tokens, inject.EstimateTokens(p.Bytes-p.Stable))
	if p.Cause != "" {
		if t.Breaks[p.Cause] == nil {
			t.Breaks[p.Cause] = map[string]int{}
		}
		t.Breaks[p.Cause][p.At]++
	}
}

// A side replays the log under one configuration.
type side struct {
	cfg      *config.Config
	rewriter *rewrite.Rewriter
	// waiting holds requests by their chains. A log has no replies, so each
	// waits for a later request to show, in its history, the reply that it got.
	waiting map[inject.Chain][]sent
	rules   map[string]int // nil on the side that suggests none
}

type sent struct {
	*rewrite.Exchange
	system string
}

func newSide(cfg *config.Config, t *Tally) *side {
	t.Breaks = map[inject.Cause]map[string]int{}
	return &side{cfg: cfg, rewriter: rewrite.New(memory.NewLedger(memory.NewVolatile())), waiting: map[inject.Chain][]sent{}}
}

// send rewrites in, whose outline is req, and returns the Exchange without its body.
func (s *side) send(ctx context.Context, in *rewrite.Incoming, req *inject.Request) (*rewrite.Exchange, error) {
	var last sent
	if before, after, ok := req.LastReply(); ok && len(s.waiting[before]) > 0 {
		queue := s.waiting[before]
		last, s.waiting[before] = queue[len(queue)-1], queue[:len(queue)-1]
		if len(queue) == 1 {
			delete(s.waiting, before)
		}
		if err := last.Record(ctx, "", after); err != nil {
			return nil, err
		}
	}
	x, err := s.rewriter.Rewrite(ctx, s.cfg, in)
	if err != nil {
		return nil, err
	}
	x.Body = nil
	if x.Turn == nil {
		return x, nil
	}
	next := sent{Exchange: x}
	if s.rules != nil {
		next.system = req.SystemText()
		if x.Prefix.Cause == inject.CauseClientSystem && last.Exchange != nil {
			if rule := suggest(last.system, next.system, x.Prefix.Line); rule != "" {
				s.rules[rule]++
			}
		}
	}
	s.waiting[x.Turn.Before()] = append(s.waiting[x.Turn.Before()], next)
	return x, nil
}
