package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
	"github.com/preface/preface/internal/eval"
)

type evalCmd struct {
	promptFlags
	Path      string `arg:"" optional:"" help:"A file or folder of cases (default: evals, beside the config file)."`
	Model     string `env:"PREFACE_MODEL" placeholder:"NAME" help:"The model to ask (default: the baseline's)."`
	Upstream  string `placeholder:"URL" help:"The provider's base URL, or echo for the built-in model [$PREFACE_UPSTREAM]."`
	APIKeyEnv string `name:"api-key-env" placeholder:"NAME" help:"The variable that holds the key (default: upstream.api_key_env, else the provider's usual one)."`
	API       string `name:"api" enum:"auto,chat,responses,anthropic,gemini,ollama" default:"auto" help:"The API to speak: chat, responses, anthropic, gemini or ollama."`
	Route     string `placeholder:"NAME" help:"The route for cases that name none (default: the first that matches the API and model)."`

	Save     string `placeholder:"FILE" help:"Save the results as a baseline."`
	Baseline string `placeholder:"FILE" xor:"baseline" help:"Compare with a saved baseline."`
	Against  string `placeholder:"GIT_REF" xor:"baseline" help:"Compare with the prompt at a commit, by running both."`
	Canary   bool   `help:"Run prompt.canary; with no other baseline, compare it with the usual prompt."`
	Repeat   *int   `placeholder:"N" help:"Run each case N times, to tell a drop from noise (default: as in the baseline, else 1)."`
	Ablate   bool   `help:"Also remove each rule line in turn, and list the cases that then fail."`

	Judge       string        `placeholder:"NAME" help:"The model that grades llm-rubric (default: --model)."`
	Temperature *float64      `placeholder:"T" help:"The sampling temperature (default: the provider's)."`
	Concurrency int           `short:"j" default:"8" help:"Calls in flight at once."`
	Timeout     time.Duration `default:"5m" help:"The longest wait for one reply."`
	JSON        bool          `name:"json" help:"Print the report as JSON."`
	JUnit       string        `name:"junit" placeholder:"FILE" help:"Also write the report as JUnit XML."`
}

// Validate is called by the parser.
func (e *evalCmd) Validate() error {
	switch {
	case e.Repeat != nil && (*e.Repeat < 1 || *e.Repeat > eval.MaxRepeat):
		return fmt.Errorf("--repeat must be from 1 to %d", eval.MaxRepeat)
	case e.Concurrency < 1 || e.Concurrency > 256:
		return errors.New("--concurrency must be from 1 to 256")
	case e.Save != "" && filepath.Clean(e.Save) == filepath.Clean(e.JUnit):
		return errors.New("--save and --junit name the same file")
	case e.Timeout <= 0:
		return errors.New("--timeout must be above zero")
	}
	return nil
}

// Run keeps status 1 for a prompt that is worse. Whatever prevents a verdict is 2.
func (e *evalCmd) Run(c *console) error {
	ok, err := e.evaluate(c)
	if mistakes, is := errors.AsType[*config.Error](err); is && mistakes.Problems[0].File != "" {
		fmt.Fprintln(c.stderr, err)
	} else if err != nil {
		c.warn("%v", err)
	}
	if err != nil {
		return exitStatus(2)
	}
	if !ok {
		return exitStatus(1)
	}
	return nil
}

func (e *evalCmd) evaluate(c *console) (ok bool, err error) {
	plan, err := e.plan()
	if err != nil {
		return false, err
	}
	for _, note := range plan.Notes {
		c.warn("note: %s", note)
	}
	bar := &progressBar{w: c.stderr, terminal: isTerminal(c.stderr)}
	report, run, usage, err := plan.Run(context.Background(), bar.begin, bar.step)
	bar.end()
	fmt.Fprintln(c.stderr, usage)
	if err != nil {
		return false, fmt.Errorf("could not run: %w", err)
	}

	if e.JSON {
		err = report.WriteJSON(c.stdout)
	} else {
		err = report.WriteText(c.stdout)
	}
	if !report.OK && sameFile(e.Save, e.Baseline) { // or running it again would pass
		c.warn("%s is kept as it was; to accept the drop, use --save without --baseline", e.Save)
	} else if e.Save != "" {
		err = errors.Join(err, run.Save(e.Save))
	}
	if e.JUnit != "" {
		xml, xmlErr := report.JUnit()
		err = errors.Join(err, xmlErr, os.WriteFile(e.JUnit, xml, 0o666))
	}
	return report.OK, err
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// plan finds every mistake that can be found before a call is paid for.
func (e *evalCmd) plan() (*eval.Plan, error) {
	for _, out := range []struct{ path, mark string }{{e.Save, eval.BaselineMark}, {e.JUnit, eval.JUnitMark}} {
		if out.path == "" {
			continue
		}
		if err := eval.CanWrite(out.path, out.mark); err != nil {
			return nil, err
		}
	}
	f := e.flags()
	f.Upstream, f.OptionalUpstream = e.Upstream, true
	cfg, err := config.LoadLenient(f, os.Getenv)
	if err != nil {
		return nil, err
	}
	origin := config.NewOrigin(f, os.Getenv)
	cases, err := config.LoadCases(cmp.Or(e.Path, filepath.Join(filepath.Dir(origin.File), "evals")))
	if err != nil {
		return nil, err
	}

	o := eval.Options{
		Model: e.Model, Judge: e.Judge, Route: e.Route, KeyVariable: e.APIKeyEnv, Getenv: os.Getenv,
		Temperature: e.Temperature, Repeat: 1, Concurrency: e.Concurrency, Timeout: e.Timeout,
	}
	if i := slices.IndexFunc(inject.APIs, func(api *inject.API) bool { return api.Name == e.API }); i >= 0 {
		o.API = inject.APIs[i]
	}
	var saved *eval.Run
	if e.Baseline != "" {
		if saved, err = eval.ReadBaseline(e.Baseline); err != nil {
			return nil, err
		}
		o.Model, o.Repeat = cmp.Or(o.Model, saved.Model), saved.Repeat
	}
	if e.Repeat != nil {
		o.Repeat = *e.Repeat
	}
	suite, err := eval.NewSuite(cfg, cases, o)
	if err != nil {
		return nil, err
	}

	plan, err := suite.Plan(e.Canary)
	switch {
	case err != nil:
	case saved != nil:
		err = plan.CompareWith(e.Baseline, saved)
	case e.Against != "":
		err = plan.CompareAt(e.Against, origin.File, cmp.Or(e.Prompt, strings.TrimSpace(os.Getenv("PREFACE_PROMPT"))))
	}
	if err == nil && e.Ablate {
		err = plan.Ablate(origin)
	}
	return plan, err
}
