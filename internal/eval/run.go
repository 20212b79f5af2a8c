package eval

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/preface/preface/config"
)

// Run is how one variant did. A baseline is one, saved.
type Run struct {
	Model   string            `json:"model"`
	Repeat  int               `json:"repeat"`
	Prompts map[string]string `json:"prompts"` // each route's version
	// Judge and Temperature are set only if they were chosen.
	Judge       string    `json:"judge,omitempty"`
	Temperature *float64  `json:"temperature,omitempty"`
	Cases       []*Result `json:"cases"`
}

// Result is how one case did.
type Result struct {
	Name    string `json:"name"`
	Section string `json:"section"`
	Hash    string `json:"hash"` // of its content
	Passes  int    `json:"passes"`

	place  config.Place
	failed *Answer // one of those that failed, if any did
	spoke  bool    // some reply was not empty
	extra  Score   // not among Passes
}

func (r *Run) spoke() bool {
	return slices.ContainsFunc(r.Cases, func(c *Result) bool { return c.spoke })
}

// job is one run of one case.
type job struct {
	number, user int
	c            *config.Case
	route        *config.Route
	result       *Result
}

// Run runs every case Repeat times for each variant, and calls progress, from one
// goroutine at a time, after each. The first call that cannot be made ends it
// with an error: an outage is never a score. Usage counts either way.
func (s *Suite) Run(ctx context.Context, variants []Variant, progress func()) ([]*Run, Usage, error) {
	p, err := s.start(ctx, variants)
	if err != nil {
		return nil, Usage{}, err
	}
	defer p.close()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	jobs := make(chan job)
	var workers sync.WaitGroup
	var mu sync.Mutex
	for range s.Concurrency {
		workers.Go(func() {
			for j := range jobs {
				answer, err := s.answer(ctx, p, j)
				if err != nil {
					stop(fmt.Errorf("case %q: %w", j.c.Name, err))
					continue
				}
				mu.Lock()
				j.result.spoke = j.result.spoke || !answer.empty()
				if len(answer.Failed) == 0 {
					j.result.Passes++
				} else {
					j.result.failed = answer
				}
				progress()
				mu.Unlock()
			}
		})
	}
	runs := s.send(ctx, variants, jobs)
	workers.Wait()
	if err := context.Cause(ctx); err != nil {
		return nil, p.client.usage, err
	}
	return runs, p.client.usage, nil
}

// send makes the jobs. A case's variants alternate, so that a provider's bad minute falls on all alike.
func (s *Suite) send(ctx context.Context, variants []Variant, jobs chan<- job) (runs []*Run) {
	defer close(jobs)
	for _, v := range variants {
		run := &Run{Model: s.Model, Repeat: s.Repeat, Judge: s.Judge, Temperature: s.Temperature, Prompts: map[string]string{}}
		for name, r := range v {
			run.Prompts[name] = r.Policy.Prompt.Version()
		}
		runs = append(runs, run)
	}
	number := 0
	for user, c := range s.cases {
		var round []job
		hash := hashOf(c)
		for i, v := range variants {
			if route := v[s.targets[c].Name]; route != nil {
				result := &Result{Name: c.Name, Section: c.Section, Hash: hash, place: c.Place}
				runs[i].Cases, round = append(runs[i].Cases, result), append(round, job{user: user, c: c, route: route, result: result})
			}
		}
		for range s.Repeat {
			for _, j := range round {
				j.number, number = number, number+1
				select {
				case jobs <- j:
				case <-ctx.Done():
					return runs
				}
			}
		}
	}
	return runs
}

func hashOf(c *config.Case) string {
	content, _ := json.Marshal(c) // its raw members were checked when it was read
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:6])
}

func userID(caseNumber int) string { return "eval-" + strconv.Itoa(caseNumber) }

func (s *Suite) answer(ctx context.Context, p *private, j job) (*Answer, error) {
	c, t := j.c, s.targets[j.c]
	// An older prompt may not have every variable yet.
	vars, declared := maps.Clone(c.Vars), j.route.Policy.Prompt.Spec().Vars
	maps.DeleteFunc(vars, func(name, _ string) bool { _, ok := declared[name]; return !ok })
	controls := object{"conversation": strconv.Itoa(j.number), "task": c.Task, "extra": c.Extra, "summary": c.Summary, "vars": vars}
	if len(c.Profile)+len(c.Episodes) > 0 {
		controls["user"] = userID(j.user)
	}
	choice, err := p.client.ask(ctx, p.prompted[j.route], t.api, &request{cmp.Or(s.Model, "echo"), s.Temperature, c.Messages, c.Tools, controls})
	if err != nil {
		return nil, err
	}
	a := &Answer{Text: string(choice.Text)}
	for _, call := range choice.Calls {
		a.Tools = append(a.Tools, call.Name)
	}
	return a, a.check(ctx, c, func(ctx context.Context, system, question string) (string, error) {
		messages := []config.Message{{Role: "system", Content: system}, {Role: "user", Content: question}}
		choice, err := p.client.ask(ctx, p.bare[t.Name], t.api, &request{model: cmp.Or(s.Judge, s.Model, "echo"), messages: messages})
		if err != nil {
			return "", err
		}
		return string(choice.Text), nil
	})
}
