package eval

import (
	"slices"

	"github.com/preface/preface/config"
)

// Status is what the gate makes of a case.
type Status string

// The statuses. Only Failed and Worse close the gate.
const (
	Passed Status = "passed" // there is no baseline, and every run passed
	Failed Status = "failed" // there is no baseline, and some run failed
	Same   Status = "same"
	Better Status = "better"
	Lower  Status = "lower" // by no more than noise explains
	Worse  Status = "worse"
	New    Status = "new" // the baseline lacks it, or has another case of that name
)

// Score is passes out of runs.
type Score struct {
	Passes int `json:"passes"`
	Runs   int `json:"runs"`
}

func (s *Score) add(other Score) { s.Passes, s.Runs = s.Passes+other.Passes, s.Runs+other.Runs }

// Row is a case or a section, now and in the baseline. A section's Baseline covers only the cases that have one.
type Row struct {
	Name     string `json:"name"`
	Now      Score  `json:"now"`
	Baseline Score  `json:"baseline,omitzero"`
	Status   Status `json:"status"`
}

// CaseRow is the Row of a case.
type CaseRow struct {
	Row
	Section string  `json:"section"`
	Reply   *Answer `json:"failing_reply,omitempty"`

	// Extra is the score of the runs that were added to settle a drop.
	Extra Score `json:"extra_runs,omitzero"`

	place config.Place
	// proven is set if the case's own runs, its section's or the suite's are beyond noise.
	proven bool
}

func (r *Row) pair() pair { return pair{r.Baseline, r.Now} }

// Comparison is the gate's finding.
type Comparison struct {
	OK       bool       `json:"ok"`
	Total    Row        `json:"total"`
	Sections []*Row     `json:"sections"`
	Cases    []*CaseRow `json:"cases"`
}

// Compare holds now to baseline or, if that is nil, to passing every run.
//
// A drop is worse if that of the case, of its section or of the whole suite is
// [beyondNoise], or if the case's extra runs bear it out. If no case both passed
// and failed under one prompt, nothing shows noise, and every drop is worse.
func Compare(now, baseline *Run) *Comparison {
	c := &Comparison{Total: Row{Name: "total"}}
	before := baseline.byName()
	sections := map[string]*Row{}
	var compared []*CaseRow
	for _, r := range now.Cases {
		row := &CaseRow{Row: Row{Name: r.Name, Now: Score{r.Passes, now.Repeat}}, Section: r.Section, Reply: r.failed, Extra: r.extra, place: r.place}
		if old := before[r.Name]; old != nil && old.Hash == r.Hash {
			row.Baseline, compared = Score{old.Passes, baseline.Repeat}, append(compared, row)
		}
		if sections[r.Section] == nil {
			sections[r.Section] = &Row{Name: r.Section}
			c.Sections = append(c.Sections, sections[r.Section])
		}
		for _, sum := range []*Row{sections[r.Section], &c.Total} {
			sum.Now.add(row.Now)
			sum.Baseline.add(row.Baseline)
		}
		row.rate(baseline != nil)
		c.Cases = append(c.Cases, row)
	}
	markWorse(compared)

	for _, sum := range append(slices.Clone(c.Sections), &c.Total) {
		sum.rate(baseline != nil)
	}
	for _, row := range c.Cases {
		if row.Status == Worse {
			sections[row.Section].Status, c.Total.Status = Worse, Worse
		}
	}
	c.OK = c.Total.Status != Worse && c.Total.Status != Failed
	return c
}

// rate gives r any status but Worse.
func (r *Row) rate(hasBaseline bool) {
	switch {
	case !hasBaseline && r.Now.Passes == r.Now.Runs:
		r.Status = Passed
	case !hasBaseline:
		r.Status = Failed
	case r.Baseline.Runs == 0:
		r.Status = New
	case r.pair().lower():
		r.Status = Lower
	case (pair{r.Now, r.Baseline}).lower():
		r.Status = Better
	default:
		r.Status = Same
	}
}

func markWorse(rows []*CaseRow) {
	for _, group := range []func(*CaseRow) string{
		func(r *CaseRow) string { return r.Name },
		func(r *CaseRow) string { return r.Section },
		func(*CaseRow) string { return "" },
	} {
		var groups [][]pair
		index := map[string]int{}
		for _, r := range rows {
			i, ok := index[group(r)]
			if !ok {
				i, groups = len(groups), append(groups, nil)
				index[group(r)] = i
			}
			groups[i] = append(groups[i], r.pair())
		}
		dropped := beyondNoise(groups, risk)
		for _, r := range rows {
			r.proven = r.proven || dropped[index[group(r)]]
		}
	}

	steady, retried := true, 0.0
	for _, r := range rows {
		all := r.Now
		all.add(r.Extra)
		steady = steady && r.Baseline.unanimous() && all.unanimous()
		retried += float64(min(r.Extra.Runs, 1))
	}
	for _, r := range rows {
		// The runs that raised the suspicion were picked for being low, so they are left out.
		borneOut := r.Extra.Runs > 0 && beyondNoise([][]pair{{{r.Baseline, r.Extra}}}, risk/retried)[0]
		if r.Status == Lower && (r.proven || borneOut || steady) {
			r.Status = Worse
		}
	}
}

// unsettled names the cases that deserve extra runs: few runs of a noisy model
// cannot prove even a fall to nothing. Without repeats, none do.
func (c *Comparison) unsettled() (names []string) {
	for _, r := range c.Cases {
		if max(r.Now.Runs, r.Baseline.Runs) > 1 && r.pair().collapsed() && !r.proven {
			names = append(names, r.Name)
		}
	}
	return names
}

// with returns the cases that have a status.
func (c *Comparison) with(status Status) []*CaseRow {
	return slices.DeleteFunc(slices.Clone(c.Cases), func(r *CaseRow) bool { return r.Status != status })
}

// byName returns nil for a nil run.
func (r *Run) byName() map[string]*Result {
	if r == nil {
		return nil
	}
	results := map[string]*Result{}
	for _, c := range r.Cases {
		results[c.Name] = c
	}
	return results
}
