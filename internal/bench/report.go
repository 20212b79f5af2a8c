package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/preface/preface/internal/benchkit"
)

// baselineTargets is the most CPU that preface may take, as a share of the baseline's.
var baselineTargets = map[string]float64{"1k/new": 1.25, "64k/new": 1 / 2.2, "1m/new": 1 / 3.5}

// apiTarget is the most CPU that another API may take, as a multiple of Chat's.
const apiTarget = 1.3

var labels = map[string]string{
	nginx: "nginx", lua: "nginx + Lua", preface: "preface",
	direct: "direct", noClock: "direct, no clock",
}

// absent stands in a table for what was not run.
const absent = "-"

func (b *speedBenchmark) report(w io.Writer, groups []group, ownCPU, proxyCPU string) {
	fmt.Fprintf(w, "%s. Proxy on CPU %s, clients and upstream on CPU %s. %d connections, median of %d rounds, scale %g.\n",
		machine(), proxyCPU, ownCPU, connections, b.rounds, b.scale)
	var cpu, latency, memory, apis [][]string
	var own tally
	for _, g := range groups {
		memory = append(memory, b.row(g.label, func(name string) string {
			f := b.footprints[entry{g.name, name}]
			return fmt.Sprintf("%.0f / %.0f", f.idle, f.peak)
		}))
		for _, wl := range g.workloads {
			of := func(name string) *cell { return b.cells[entry{wl.name, name}] }
			if wl.shape == chat {
				row := b.row(wl.label, func(name string) string { return of(name).cpuText() })
				cpu = append(cpu, append(row, compare(of(preface), of(lua), baselineTargets[wl.name])...))
				latency = append(latency, b.row(wl.label, func(name string) string { return of(name).latencyText() }))
			}
			if c := of(preface); c != nil {
				own.add(c.seen)
				if wl.mode == once {
					apis = append(apis, b.apiRow(c))
				}
			}
		}
	}
	header := b.row("Workload", func(name string) string { return labels[name] })
	benchkit.Table(w, "CPU per request or event in µs, with the range over rounds", append(header, "preface ÷ Lua", "Target"), cpu)
	if own.later > 0 {
		fmt.Fprintf(w, "\npreface reported a stable prefix on %d of %d later turns of growing conversations.\n", own.stable, own.later)
	}
	benchkit.Table(w, "Latency under full load in ms, p50 / p99", header, latency)
	benchkit.Table(w, "Resident memory in MiB, idle / peak", header, memory)
	benchkit.Table(w, "preface on each API, new conversations", []string{"Workload", "Body, KiB", "CPU, µs", "p50 / p99, ms", "÷ Chat", "Target"}, apis)
}

// row is a label, then a column for each contender.
func (b *speedBenchmark) row(label string, column func(contender string) string) []string {
	row := []string{label}
	for _, name := range b.contenders {
		row = append(row, column(name))
	}
	return row
}

func (b *speedBenchmark) apiRow(c *cell) []string {
	wl := c.workload
	var base *cell
	if wl.shape != chat {
		base = b.cells[entry{wl.size.name + "/new", preface}]
	}
	body := fmt.Sprintf("%.1f", float64(c.seen.bytes)/float64(c.seen.requests)/1024)
	return append([]string{wl.size.label + ", " + wl.shape.label, body, c.cpuText(), c.latencyText()}, compare(c, base, apiTarget)...)
}

func (c *cell) cpuText() string {
	format := "%.0f (%.0f–%.0f)"
	if median(c.cpu) < 100 {
		format = "%.1f (%.1f–%.1f)"
	}
	return fmt.Sprintf(format, median(c.cpu), slices.Min(c.cpu), slices.Max(c.cpu))
}

func (c *cell) latencyText() string {
	return fmt.Sprintf("%.2f / %.2f", median(c.p50)/1000, median(c.p99)/1000)
}

// compare gives two columns: c's CPU over base's, and how that stands to a limit, if it is not zero.
func compare(c, base *cell, limit float64) []string {
	if c == nil || base == nil {
		return []string{absent, absent}
	}
	ratio := median(c.cpu) / median(base.cpu)
	if limit == 0 {
		return []string{ratioText(ratio), absent}
	}
	return []string{ratioText(ratio), "at most " + ratioText(limit) + ": " + verdict(ratio <= limit)}
}

func ratioText(r float64) string {
	if r < 2.0/3 {
		return fmt.Sprintf("1/%.2f", 1/r)
	}
	return fmt.Sprintf("%.2f", r)
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

func median(values []float64) float64 {
	s := slices.Sorted(slices.Values(values))
	return (s[(len(s)-1)/2] + s[len(s)/2]) / 2
}

// machine describes the hardware and the software under test.
func machine() string {
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	nginxVersion, _ := exec.Command(nginxPath(), "-v").CombinedOutput()
	return fmt.Sprintf("%s, Linux %s, %s, %s", benchkit.CPUs(),
		strings.TrimSpace(string(kernel)), runtime.Version(), cmp.Or(strings.TrimSpace(strings.TrimPrefix(string(nginxVersion), "nginx version:")), "no nginx"))
}
