package cli

import (
	"fmt"
	"path/filepath"

	"github.com/preface/preface/internal/starter"
)

type initCmd struct {
	Dir      string `arg:"" optional:"" default:"." help:"The folder to write to (default: this one)."`
	Language string `enum:"en,zh" default:"en" help:"The language of the prompt and the cases: en or zh."`
}

func (i *initCmd) Run(c *console) error {
	err := starter.Write(i.Dir, i.Language, func(path string, written bool) {
		if written {
			fmt.Fprintln(c.stdout, "wrote", path)
		} else {
			fmt.Fprintln(c.stdout, "kept ", path, "(it was already there)")
		}
	})
	if err != nil {
		return err
	}
	where := ""
	if filepath.Clean(i.Dir) != "." {
		where = ", in " + i.Dir
	}
	fmt.Fprintf(c.stderr, `
Next%s:
  preface check                                    lint the prompt and count its tokens
  preface serve --upstream echo                    try it with no provider
  preface eval --model MODEL --save baseline.json  run the cases
`, where)
	return nil
}
