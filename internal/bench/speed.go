package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"time"
)

// A workload is one row of the results.
type workload struct {
	name, label string
	size        size
	shape       *shape
	mode        mode
}

// A group is workloads that are compared with each other. Each group gets new
// processes, so that one's heap does not show in another's memory.
type group struct {
	name, label string
	workloads   []workload
}

func allGroups() []group {
	var groups []group
	for _, s := range sizes {
		g := group{s.name, s.label, []workload{
			{s.name + "/new", s.label + ", new", s, chat, once},
			{s.name + "/growing", s.label + ", growing", s, chat, growing},
		}}
		for _, api := range shapes[1:] {
			g.workloads = append(g.workloads, workload{s.name + "/" + api.name, api.label, s, api, once})
		}
		groups = append(groups, g)
	}
	return append(groups, group{"stream", "streams", []workload{{"stream", "streamed event", sizes[0], chat, streamed}}})
}

// plays is how often each connection plays its conversation in a round.
func (w workload) plays(scale float64) int {
	units := map[mode]float64{once: 1, growing: growingTurns, streamed: streamEvents}[w.mode]
	return max(1, int(scale*float64(w.size.requests)/units))
}

// A cell is one contender on one workload. Times are in microseconds, one for each round.
type cell struct {
	workload      workload
	contender     string
	cpu, p50, p99 []float64
	seen          tally // summed over rounds, without latencies
}

// A footprint is a contender's resident memory in one group, in MiB.
type footprint struct{ idle, peak float64 }

// An entry is a contender in a workload or a group, both by name.
type entry struct{ in, contender string }

type speedBenchmark struct {
	contenders []string
	workloads  string
	rounds     int
	scale      float64
	quiet      time.Duration
	perf       string

	cells      map[entry]*cell
	footprints map[entry]footprint
}

func (b *speedBenchmark) define(flags *flag.FlagSet) {
	choiceFlag(flags, "contenders", &b.contenders, nginx, lua, preface)
	flags.StringVar(&b.workloads, "workloads", "", "run only those that match this `regexp`: stream, or one of 1k, 64k, 1m,\n"+
		"then a slash, then one of new, growing, responses, anthropic, gemini, ollama")
	flags.IntVar(&b.rounds, "rounds", 9, "rounds to take the median of")
	flags.Float64Var(&b.scale, "scale", 1, "multiply the number of requests in a round")
	flags.DurationVar(&b.quiet, "quiet", 150*time.Millisecond, "a round ends when the proxy has been idle this long")
	flags.StringVar(&b.perf, "perf", "", "record preface with perf, into this `folder`")
}

func (b *speedBenchmark) run(ctx context.Context, l *lab, stdout io.Writer) error {
	groups, err := b.choose()
	if err != nil {
		return err
	}
	binDir := l.dir
	if b.perf != "" {
		if b.perf, err = filepath.Abs(b.perf); err != nil {
			return err
		}
		if err := os.MkdirAll(b.perf, 0o750); err != nil {
			return err
		}
		binDir = b.perf // perf report reads symbols from the binary
	}
	if slices.Contains(b.contenders, preface) {
		if err := l.prepare(ctx, binDir); err != nil {
			return err
		}
	}
	var own string
	if own, l.cpu, err = pinSelf(); err != nil {
		return err
	}
	runtime.GOMAXPROCS(1)
	m, err := startMock()
	if err != nil {
		return err
	}
	defer m.listener.Close()
	b.cells, b.footprints = map[entry]*cell{}, map[entry]footprint{}
	for _, g := range groups {
		if err := b.runGroup(ctx, l, m, g); err != nil {
			return err
		}
	}
	b.report(stdout, groups, own, l.cpu)
	return nil
}

// choose returns the groups and workloads that the flags leave.
func (b *speedBenchmark) choose() ([]group, error) {
	if b.rounds < 1 || b.scale <= 0 || b.quiet <= 0 {
		return nil, errors.New("--rounds, --scale and --quiet must be above zero")
	}
	chosen, err := regexp.Compile(b.workloads)
	if err != nil {
		return nil, fmt.Errorf("--workloads: %w", err)
	}
	var groups []group
	for _, g := range allGroups() {
		g.workloads = slices.DeleteFunc(g.workloads, func(w workload) bool {
			return !chosen.MatchString(w.name) || !slices.ContainsFunc(b.contenders, w.suits)
		})
		if len(g.workloads) > 0 {
			groups = append(groups, g)
		}
	}
	if len(groups) == 0 {
		return nil, fmt.Errorf("no workload for these contenders matches %q; --help lists them", b.workloads)
	}
	return groups, nil
}

// suits reports whether a contender takes part. The baseline knows only Chat.
func (w workload) suits(contender string) bool { return w.shape == chat || contender == preface }

func (b *speedBenchmark) runGroup(ctx context.Context, l *lab, m *mock, g group) error {
	proxies := map[string]*contender{}
	idle := map[string]float64{}
	for _, name := range b.contenders {
		p, err := l.launch(ctx, name, m.listener.Addr().String())
		if err != nil {
			return err
		}
		defer p.stop()
		if _, err := p.settle(b.quiet); err != nil {
			return err
		}
		if idle[name], err = p.mebibytes("VmRSS"); err != nil {
			return err
		}
		proxies[name] = p
	}

	// Each connection has its own text: a CPU learns the branches of one body that it sees again and again.
	scripts := map[string][]*script{}
	for seat := range connections {
		c := compose(g.workloads[0].size, seat)
		for _, w := range g.workloads {
			scripts[w.name] = append(scripts[w.name], newScript(c, w.shape, w.mode))
		}
	}
	var cells []*cell
	for _, w := range g.workloads {
		for _, name := range b.contenders {
			if w.suits(name) {
				c := &cell{workload: w, contender: name}
				cells, b.cells[entry{w.name, name}] = append(cells, c), c
			}
		}
	}

	fmt.Fprintf(l.progress, "%s: warming up\n", g.label)
	for _, c := range cells {
		discarded := *c
		if err := b.measure(ctx, m, proxies[c.contender], &discarded, scripts[c.workload.name], b.scale/4); err != nil {
			return err
		}
	}
	if p := proxies[preface]; p != nil && b.perf != "" {
		file := filepath.Join(b.perf, g.name+".data")
		perf, err := start(l.dir, exec.Command("perf", "record", "-g", "-o", file, "-p", strconv.Itoa(p.cmd.Process.Pid)))
		if err != nil {
			return err
		}
		defer func() {
			perf.stop()
			fmt.Fprintln(l.progress, perf.output())
		}()
	}
	for round := range b.rounds {
		fmt.Fprintf(l.progress, "%s: round %d of %d\n", g.label, round+1, b.rounds)
		for _, c := range cells {
			if err := b.measure(ctx, m, proxies[c.contender], c, scripts[c.workload.name], b.scale); err != nil {
				return err
			}
		}
		slices.Reverse(cells) // so that drift favours nobody
	}

	for name, p := range proxies {
		peak, err := p.mebibytes("VmHWM")
		if err != nil {
			return err
		}
		b.footprints[entry{g.name, name}] = footprint{idle[name], peak}
	}
	return nil
}

// measure adds one round to c.
func (b *speedBenchmark) measure(ctx context.Context, m *mock, p *contender, c *cell, scripts []*script, scale float64) (err error) {
	defer func() {
		if err != nil {
			err = p.explain(fmt.Errorf("%s on %s: %w", p.name, c.workload.name, err))
		}
	}()
	before, err := p.cpu()
	if err != nil {
		return err
	}
	seen, err := play(ctx, m, p, scripts, c.workload.plays(scale))
	if err != nil {
		return err
	}
	after, err := p.settle(b.quiet)
	if err != nil {
		return err
	}
	micros := func(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
	n := len(seen.latencies)
	c.cpu = append(c.cpu, micros(after-before)/float64(n))
	c.p50 = append(c.p50, micros(seen.latencies[n/2]))
	c.p99 = append(c.p99, micros(seen.latencies[n*99/100]))
	seen.latencies = nil
	c.seen.add(seen)
	return nil
}
