package eval

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/preface/preface/config"
)

// MaxRepeat bounds how often each case is run.
const MaxRepeat = 100

// saved is a baseline's file. It holds no reply and no time, so it changes only when a result does.
type saved struct {
	Format int `json:"preface_baseline"`
	*Run
}

// Save writes r as a baseline. A failure leaves the old file whole.
func (r *Run) Save(path string) error {
	data, err := json.MarshalIndent(saved{1, r}, "", "  ")
	if err != nil {
		return err
	}
	draft := path + ".new"
	if err = os.WriteFile(draft, append(data, '\n'), 0o666); err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft) // it may not exist
	}
	return err
}

// ReadBaseline reads what Save wrote.
func ReadBaseline(path string) (*Run, error) {
	const hint = "\n  hint: write one with preface eval --save"
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the baseline: %w%s", err, hint)
	}
	file := saved{Run: &Run{}}
	if data, err = config.Text(data); err == nil {
		err = json.Unmarshal(data, &file)
	}
	if err != nil || file.Format != 1 || file.Repeat < 1 || file.Repeat > MaxRepeat ||
		slices.ContainsFunc(file.Cases, func(c *Result) bool { return c == nil || c.Passes < 0 || c.Passes > file.Repeat }) {
		return nil, fmt.Errorf("%s is not a baseline that this version can read%s", path, hint)
	}
	return file.Run, nil
}

// Differences says how baseline was made otherwise than this suite will be. With no case in common, it is an error.
func (s *Suite) Differences(baseline *Run) (notes []string, err error) {
	if baseline.Model != s.Model {
		notes = append(notes, fmt.Sprintf("the baseline is for another model, %q: a difference may be the model's and not the prompt's", baseline.Model))
	}
	before := baseline.byName()
	var added, changed, gone []string
	for _, c := range s.cases {
		if old := before[c.Name]; old == nil {
			added = append(added, c.Name)
		} else if old.Hash != hashOf(c) {
			changed = append(changed, c.Name)
		}
		delete(before, c.Name)
	}
	if len(added)+len(changed) == len(s.cases) {
		return nil, errors.New("the baseline is for other cases: it has none of these as they are now\n  hint: save a new one, or compare with a commit by --against")
	}
	for _, c := range baseline.Cases {
		if before[c.Name] != nil {
			gone = append(gone, c.Name)
		}
	}
	for i, names := range [][]string{added, changed, gone} {
		if len(names) > 0 {
			notes = append(notes, fmt.Sprintf("the baseline is for other cases: %s %s, and so not compared: %s",
				english.Plural(len(names), "is", "are"), []string{"new", "changed", "not in this run"}[i], someOf(names)))
		}
	}
	return notes, nil
}

// someOf quotes the first few names.
func someOf(names []string) string {
	const most = 5
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, fmt.Sprintf("%q", name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}
