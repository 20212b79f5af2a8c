// Package cli is preface's command line.
//
// A command is a field of [commands] whose type has a method
// Run(*console) error. Results go to standard output and everything else to
// standard error. The exit status is 0, 1 for a failure, or 2 for a command
// line that makes no sense.
package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/mattn/go-isatty"

	"github.com/preface/preface/config"
)

type commands struct {
	Serve   serveCmd   `cmd:"" help:"Run the proxy."`
	Run     runCmd     `cmd:"" help:"Run a command behind a private proxy."`
	Init    initCmd    `cmd:"" help:"Write a starter config, template and eval cases."`
	Check   checkCmd   `cmd:"" help:"Validate and lint the config and its templates, and count their tokens."`
	Eval    evalCmd    `cmd:"" help:"Run eval cases against the prompt, and compare with a baseline."`
	Render  renderCmd  `cmd:"" help:"Print the system prompt, or the body that a request would be sent with."`
	Analyze analyzeCmd `cmd:"" help:"Report how much of a log of requests could be cached, with and without preface."`
	Memory  memoryCmd  `cmd:"" help:"Read, change, export and import what is remembered of users."`
	Health  healthCmd  `cmd:"" help:"Ask a running proxy whether it is ready."`
	Version versionCmd `cmd:"" help:"Print the version."`

	ShowVersion kong.VersionFlag `name:"version" hidden:""`
}

// console is what a command gets from the process.
type console struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	version        string
}

// warn prints one line for the person at the terminal.
func (c *console) warn(format string, args ...any) {
	fmt.Fprintf(c.stderr, "preface: "+format+"\n", args...)
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && isatty.IsTerminal(f.Fd())
}

// exitStatus ends a command that has already said all there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Main runs the command that args name and returns its exit status. An empty
// version is taken from the build information.
func Main(version string, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	c := &console{stdin, stdout, stderr, buildVersion(version)}
	answered := false // by --help or --version
	parser := kong.Must(&commands{},
		kong.Name("preface"),
		kong.Description("A proxy that gives every LLM request a layered system prompt and keeps the provider's cache warm."),
		kong.Writers(stdout, stderr),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Vars{"version": versionLine(c.version)},
		kong.Exit(func(int) { answered = true }),
	)
	if len(args) == 0 || args[0] == "help" {
		args = append(args[min(1, len(args)):len(args):len(args)], "--help")
	}
	command, err := parser.Parse(args)
	if answered {
		return 0
	}
	if err != nil {
		c.warn("%v\n  hint: add --help to see the usage", err)
		return 2
	}

	err = command.Run(c)
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if mistakes, ok := errors.AsType[*config.Error](err); ok {
		for _, p := range mistakes.Problems {
			if p.File == "" {
				c.warn("%s", p)
			} else {
				fmt.Fprintln(stderr, p) // editors jump to a leading file:line
			}
		}
		return 1
	}
	c.warn("%v", err)
	return 1
}

const defaultConfig = "preface.yaml"

// promptFlags are the flags of every command that reads the configuration.
type promptFlags struct {
	Config string `placeholder:"FILE" help:"Config file (default: ./preface.yaml, if there is one) [$PREFACE_CONFIG]."`
	Prompt string `placeholder:"FILE" help:"Jinja template for the system prompt [$PREFACE_PROMPT]."`
}

// flags settles which config file to read. That is done once, so that a file
// which disappears later fails a reload instead of emptying the prompt.
func (p promptFlags) flags() config.Flags {
	f := config.Flags{Config: p.Config, Prompt: p.Prompt}
	if f.Config == "" && strings.TrimSpace(os.Getenv("PREFACE_CONFIG")) == "" {
		if _, err := os.Lstat(defaultConfig); !errors.Is(err, os.ErrNotExist) {
			f.Config = defaultConfig
		}
	}
	return f
}

// loadOffline loads the configuration for a command that sends nothing.
func (p promptFlags) loadOffline() (*config.Config, error) {
	f := p.flags()
	f.Offline = true
	return config.Load(f, os.Getenv)
}
