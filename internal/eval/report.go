package eval

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/preface/preface/internal/lint"
)

// Report is all that one evaluation found.
type Report struct {
	Model   string            `json:"model"`
	Prompts map[string]string `json:"prompts"`
	// Baseline names what the run was compared with, or is "".
	Baseline string   `json:"baseline,omitempty"`
	Notes    []string `json:"notes,omitempty"`
	*Comparison
	Ablations []*Ablation `json:"ablation,omitempty"`
	Usage     Usage       `json:"usage"`
}

// WriteJSON writes the report for a program.
func (r *Report) WriteJSON(w io.Writer) error {
	e := json.NewEncoder(w)
	e.SetIndent("", "  ")
	e.SetEscapeHTML(false)
	return e.Encode(r)
}

// WriteText writes the report for a person.
func (r *Report) WriteText(w io.Writer) error {
	b := &strings.Builder{}
	r.table(b)
	for _, c := range r.Cases {
		if c.Status == Worse || c.Status == Failed || c.Status == Lower || c.Status == New && c.Reply != nil {
			fmt.Fprintf(b, "\n%s\n%s", c.headline(), c.details("  "))
		}
	}
	r.ablation(b)
	b.WriteString("\n")
	if r.Total.Baseline.Runs > 0 && r.Total.Baseline.Passes == 0 {
		fmt.Fprintf(b, "note: no case passed with %s, so none can be worse\n", r.Baseline)
	}
	switch lower := len(r.with(Lower)); {
	case r.Total.Status == Worse:
		fmt.Fprintf(b, "FAIL: %s worse than %s\n", english.Plural(len(r.with(Worse)), "case is", "cases are"), r.Baseline)
	case r.Total.Status == Failed:
		fmt.Fprintf(b, "FAIL: %d of %s failed\n", len(r.with(Failed)), english.Plural(len(r.Cases), "case", ""))
	case r.Baseline == "":
		b.WriteString("ok: every case passed\n")
	case lower > 0:
		fmt.Fprintf(b, "ok: no worse than %s; %s lower within noise, which a higher --repeat could settle\n", r.Baseline, english.Plural(lower, "case is", "cases are"))
	default:
		fmt.Fprintf(b, "ok: no worse than %s\n", r.Baseline)
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func (s Score) String() string {
	if s.Runs == 0 {
		return "-"
	}
	return fmt.Sprintf("%d/%d %3d%%", s.Passes, s.Runs, 100*s.Passes/s.Runs)
}

func (r *Report) table(b *strings.Builder) {
	width := len("section")
	for _, s := range r.Sections {
		width = max(width, lint.Columns(s.Name))
	}
	line := func(name, now, baseline string, status Status) {
		text := fmt.Sprintf("%s%*s %16s", name, width-lint.Columns(name), "", now)
		if r.Baseline != "" {
			text += fmt.Sprintf(" %16s", baseline)
		}
		if status == Worse || status == Failed {
			text += "  " + string(status)
		}
		b.WriteString(text + "\n")
	}
	line("section", "passed", "baseline", "")
	for _, s := range r.Sections {
		line(s.Name, s.Now.String(), s.Baseline.String(), s.Status)
	}
	line(r.Total.Name, r.Total.Now.String(), r.Total.Baseline.String(), "")
}

func (c *CaseRow) headline() string {
	status := map[Status]string{Lower: "lower, within noise", New: "not in the baseline"}[c.Status]
	if status == "" {
		status = string(c.Status)
	}
	text := fmt.Sprintf("%s: %s: %s (%s), passed %d/%d", c.place, status, c.Name, c.Section, c.Now.Passes, c.Now.Runs)
	if c.Extra.Runs > 0 {
		text += fmt.Sprintf(" and then %d/%d", c.Extra.Passes, c.Extra.Runs)
	}
	if c.Baseline.Runs > 0 {
		text += fmt.Sprintf(", was %d/%d", c.Baseline.Passes, c.Baseline.Runs)
	}
	return text
}

// details shows a failing reply, and why it fails.
func (c *CaseRow) details(indent string) string {
	var b strings.Builder
	for _, reason := range c.Reply.Failed {
		fmt.Fprintf(&b, "%sexpected: %s\n", indent, printable(reason, 400))
	}
	if len(c.Reply.Tools) > 0 {
		fmt.Fprintf(&b, "%scalled: %s\n", indent, printable(strings.Join(c.Reply.Tools, ", "), 400))
	}
	for line := range strings.Lines(printable(c.Reply.Text, 2000)) {
		fmt.Fprintf(&b, "%s| %s\n", indent, strings.TrimSuffix(line, "\n"))
	}
	return b.String()
}

// printable keeps a model's text from steering the terminal, and cuts it to a number of characters.
func printable(text string, most int) string {
	if cut := fmt.Sprintf("%.*s", most, text); len(cut) < len(text) {
		text = cut + "…"
	}
	return strings.Map(func(c rune) rune {
		if c != '\n' && c != '\t' && unicode.IsControl(c) {
			return unicode.ReplacementChar
		}
		return c
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

func (r *Report) ablation(b *strings.Builder) {
	group := func(title string, has func(*Ablation) bool) {
		var lines strings.Builder
		n, tokens := 0, 0
		for _, a := range r.Ablations {
			if !has(a) {
				continue
			}
			n, tokens = n+1, tokens+a.Tokens
			fmt.Fprintf(&lines, "  %s (%s) %s\n", a.Place, english.Plural(a.Tokens, "token", ""), printable(a.Text, 200))
			for i, names := range [][]string{a.Breaks, a.Lowers, a.Hinders} {
				for _, name := range names {
					fmt.Fprintf(&lines, "      %s: %s\n", []string{"fails without it", "lower without it, within noise", "better without it"}[i], name)
				}
			}
		}
		if n > 0 {
			fmt.Fprintf(b, "\n%s (%s, %s)\n%s", title, english.Plural(n, "line", ""), english.Plural(tokens, "token", ""), &lines)
		}
	}
	group("Lines that carry weight", func(a *Ablation) bool { return len(a.Breaks) > 0 })
	group("Lines with no test or no use", func(a *Ablation) bool { return len(a.Breaks) == 0 && !a.Skipped })
	group("Lines not tried, since the template does not compile without them", func(a *Ablation) bool { return a.Skipped })
}

func (u Usage) String() string {
	text := "spent " + english.Plural(u.Calls, "call", "")
	if u.Retries > 0 {
		text += " and " + english.Plural(u.Retries, "retry", "retries")
	}
	if u.Calls > u.Unreported {
		text += fmt.Sprintf(": %s input tokens (%s cached), %s output tokens", humanize.Comma(u.Input), humanize.Comma(u.Cached), humanize.Comma(u.Output))
	}
	if u.Unreported > 0 {
		text += fmt.Sprintf("; the upstream reported no tokens for %d", u.Unreported)
	}
	return text
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr"`
	Line    int           `xml:"line,attr"`
	Failure *junitMessage `xml:"failure"`
	Skipped *junitMessage `xml:"skipped"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit returns a suite for each section. Its failures are the cases that close
// the gate; others that have a failing run are marked as skipped.
func (r *Report) JUnit() ([]byte, error) {
	var root struct {
		XMLName xml.Name      `xml:"testsuites"`
		Suites  []*junitSuite `xml:"testsuite"`
	}
	suites := map[string]*junitSuite{}
	for _, s := range r.Sections {
		suites[s.Name] = &junitSuite{Name: s.Name}
		root.Suites = append(root.Suites, suites[s.Name])
	}
	for _, c := range r.Cases {
		s, entry := suites[c.Section], junitCase{Name: c.Name, Class: c.Section, File: c.place.File, Line: c.place.Line}
		if c.Status == Worse || c.Status == Failed {
			entry.Failure = &junitMessage{c.headline(), c.details("")}
			s.Failures++
		} else if c.Reply != nil {
			entry.Skipped = &junitMessage{c.headline(), c.details("")}
			s.Skipped++
		}
		s.Tests, s.Cases = s.Tests+1, append(s.Cases, entry)
	}
	data, err := xml.MarshalIndent(root, "", "  ")
	return fmt.Appendf(nil, "%s%s\n", xml.Header, data), err
}
