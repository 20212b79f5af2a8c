package proxy

import (
	"context"
	"sync"
	"time"
)

// complainEvery is the least time between two log lines about one kind of failure.
const complainEvery = 10 * time.Second

// A complaint keeps a failure that hits every request from filling the log.
type complaint struct {
	mu    sync.Mutex
	last  time.Time
	times int
}

// due counts a failure. If it is time for a line, it returns how many there have been since the last.
func (c *complaint) due() (times int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.times++; time.Since(c.last) >= complainEvery {
		times, c.times, c.last = c.times, 0, time.Now()
	}
	return times
}

// storeFailed reports, once for a request, that it went on without a store.
func (r *request) storeFailed(err error) {
	if err == nil || r.unavailable {
		return
	}
	r.unavailable = true
	r.route.metrics.StoreError()
	if times := r.server.storeComplaint.due(); times > 0 {
		r.server.log.Warn("a store failed; going on without it", "route", r.route.Name, "requests", times, "error", err)
	}
}

func (s *Server) summarised(route string, err error) {
	s.metrics.Summary(route, err == nil)
	if err == nil {
		return
	}
	if times := s.summaryComplaint.due(); times > 0 {
		s.log.Warn("cannot write a summary; sending the history instead", "route", route, "attempts", times, "error", err)
	}
}

// storeUp asks the stores, so that the gauge is right with no traffic too.
func (s *Server) storeUp() float64 {
	routes := s.table.Load().cfg.Routes
	ctx, cancel := context.WithTimeout(context.Background(), routes[len(routes)-1].Memory.Deadline)
	defer cancel()
	if s.rewriter.Probe(ctx) != nil {
		return 0
	}
	return 1
}
