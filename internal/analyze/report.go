package analyze

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/preface/preface/inject"
)

// StableShare is the percentage of prompt bytes that repeat the start of an earlier prompt.
func (t *Tally) StableShare() float64 { return 100 * float64(t.StableBytes) / float64(max(t.Bytes, 1)) }

func total(counts map[string]int) (n int) {
	for _, count := range counts {
		n += count
	}
	return n
}

// byCount returns the keys of counts, the most frequent first.
func byCount(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
}

const maxRules = 5

// String lays the report out for a terminal.
func (r *Report) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%d requests\n", r.Requests)
	for _, left := range []struct {
		n   int
		why string
	}{{r.Bypassed, "bypassed"}, {r.Continuations, "continuing history that the provider holds"}, {r.Unread, "unreadable"}} {
		if left.n > 0 {
			fmt.Fprintf(&b, "%d left out: %s\n", left.n, left.why)
		}
	}

	const row = "%-24s%18v%15v\n"
	fmt.Fprintf(&b, "\n"+row, "", "without preface", "with preface")
	fmt.Fprintf(&b, row, "stable share", fmt.Sprintf("%.1f%%", r.Without.StableShare()), fmt.Sprintf("%.1f%%", r.With.StableShare()))
	fmt.Fprintf(&b, row, "prompt tokens", r.Without.Tokens, r.With.Tokens)
	fmt.Fprintf(&b, row, "  not cacheable", r.Without.UncachedTokens, r.With.UncachedTokens)
	if saved := r.Without.UncachedTokens - r.With.UncachedTokens; saved >= 0 {
		fmt.Fprintf(&b, "\npreface would save about %d uncached tokens.\n", saved)
	} else {
		fmt.Fprintf(&b, "\npreface would add about %d uncached tokens.\n", -saved)
	}
	r.writeCauses(&b)

	// One change is an edit. Two are a habit.
	rules := slices.DeleteFunc(byCount(r.Rules), func(rule string) bool { return r.Rules[rule] < 2 })
	if len(rules) > 0 {
		b.WriteString("\nThe client's system text keeps changing. Add this to the config, and analyze again:\n\nturn:\n  move:\n")
		for _, rule := range rules[:min(len(rules), maxRules)] {
			fmt.Fprintf(&b, "    - %s  # %d breaks\n", rule, r.Rules[rule])
		}
	}
	return b.String()
}

func (r *Report) writeCauses(b *strings.Builder) {
	counts := map[string]int{}
	for _, t := range []*Tally{&r.Without, &r.With} {
		for cause, places := range t.Breaks {
			counts[string(cause)] += total(places)
		}
	}
	if len(counts) == 0 {
		b.WriteString("\nNo conversation broke its prefix.\n")
		return
	}
	const row = "%-24s%18v%15v  %s\n"
	fmt.Fprintf(b, "\n"+row, "breaks by cause", "without preface", "with preface", "most often at")
	for _, name := range byCount(counts) {
		cause := inject.Cause(name)
		without, with := r.Without.Breaks[cause], r.With.Breaks[cause]
		places := with
		if len(with) == 0 {
			places = without
		}
		at := byCount(places)[0]
		if cause == inject.CauseLedgerMiss {
			at += " (history that no earlier line led to)"
		}
		fmt.Fprintf(b, row, cause, total(without), total(with), at)
	}
}
