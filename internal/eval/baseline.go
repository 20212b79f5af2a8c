package eval

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	draft := path + "." + rand.Text()
	if err = os.WriteFile(draft, append(data, '\n'), 0o666); err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft) // it may not exist
	}
	return err
}

// What every file of each kind holds, for [CanWrite].
const (
	BaselineMark = `"preface_baseline"`
	JUnitMark    = "<testsuite"
)

// CanWrite refuses a path that cannot be written, or whose file has content but not mark:
// in "eval --save evals/tools.yaml", the user forgot a name.
func CanWrite(path, mark string) error {
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return fmt.Errorf("cannot write %s: its folder does not exist", path)
	}
	switch info, err := os.Stat(path); {
	case errors.Is(err, os.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.IsDir():
		return fmt.Errorf("cannot write %s: it is a folder", path)
	case !info.Mode().IsRegular():
		return fmt.Errorf("cannot write %s: it is not a regular file", path)
	}
	data, err := os.ReadFile(path)
	if text, textErr := config.Text(data); err == nil && len(data) > 0 && (textErr != nil || !bytes.Contains(text, []byte(mark))) {
		return fmt.Errorf("will not overwrite %s: it is another kind of file\n  hint: name a new file, or remove that one", path)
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
	if judge := cmp.Or(baseline.Judge, baseline.Model); baseline.Judge != s.Judge && judge != cmp.Or(s.Judge, s.Model) {
		notes = append(notes, fmt.Sprintf("the baseline's rubrics were graded by another judge, %q", judge))
	}
	if then := temperature(baseline.Temperature); then != temperature(s.Temperature) {
		notes = append(notes, "the baseline is for another temperature, "+then)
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

func temperature(t *float64) string {
	if t == nil {
		return "the provider's"
	}
	return fmt.Sprint(*t)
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
