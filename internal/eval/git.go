package eval

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/preface/preface/config"
)

// ErrNotAtRef says that a commit does not have the config file yet.
var ErrNotAtRef = errors.New("the commit has no such file")

// LoadAt loads, offline, the configuration that a config file and a template,
// either of which may be "", gave at a commit. The work tree is not touched.
func LoadAt(ref, configFile, promptFile string) (*config.Config, error) {
	root, err := git(filepath.Dir(cmp.Or(configFile, promptFile)), "", "rev-parse", "--show-toplevel")
	if err != nil {
		return nil, err
	}
	at := checkout{root: strings.TrimSuffix(string(root), "\n"), tried: map[string]bool{}}
	// The ref goes in on standard input, where it can be nothing but a name.
	if !strings.ContainsAny(ref, "\r\n\x00") {
		found, err := git(at.root, ref+"^{commit}\n", "cat-file", "--batch-check=%(objecttype) %(objectname)")
		if err != nil {
			return nil, err
		}
		if id, ok := strings.CutPrefix(strings.TrimSpace(string(found)), "commit "); ok && !strings.Contains(id, " ") {
			at.commit = id
		}
	}
	if at.commit == "" {
		return nil, fmt.Errorf("%q names no commit\n  hint: a shallow clone may have to fetch it first", ref)
	}
	if at.dir, err = os.MkdirTemp("", "preface-eval-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(at.dir)

	f := config.Flags{Offline: true}
	for copied, file := range map[*string]string{&f.Config: configFile, &f.Prompt: promptFile} {
		if file == "" {
			continue
		}
		if *copied, err = at.pathOf(file); err != nil {
			return nil, err
		}
		if found, err := at.fetch(*copied); err != nil || !found {
			return nil, cmp.Or(err, ErrNotAtRef)
		}
	}
	return at.load(f, ref)
}

// checkout is a folder that gets a commit's files as they turn out to be needed.
type checkout struct {
	root, commit, dir string
	tried             map[string]bool
}

func (c *checkout) load(f config.Flags, ref string) (*config.Config, error) {
	for {
		cfg, err := config.Load(f, func(string) string { return "" })
		mistakes, ok := errors.AsType[*config.Error](err)
		if !ok {
			return cfg, err
		}
		more := false
		for _, path := range mistakes.Unread() {
			found, err := c.fetch(path)
			if err != nil {
				return nil, err
			}
			more = more || found
		}
		if !more {
			return nil, fmt.Errorf("the config does not load at that commit:\n%s", strings.ReplaceAll(err.Error(), c.dir+string(filepath.Separator), ref+":"))
		}
	}
}

// pathOf is where a file of the work tree belongs in the checkout.
func (c *checkout) pathOf(file string) (string, error) {
	dir, err := filepath.Abs(filepath.Dir(file))
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir) // as git has for the root
	}
	if err != nil {
		return "", err
	}
	if dir, err = filepath.Rel(c.root, dir); err != nil || !filepath.IsLocal(dir) {
		return "", fmt.Errorf("%s is outside the repository at %s", file, c.root)
	}
	return filepath.Join(c.dir, dir, filepath.Base(file)), nil
}

// fetch writes the commit's file at path, once, and reports whether it did.
func (c *checkout) fetch(path string) (bool, error) {
	name, err := filepath.Rel(c.dir, path)
	if err != nil || !filepath.IsLocal(name) || strings.ContainsAny(name, "\r\n") || c.tried[name] {
		return false, nil //nolint:nilerr // a path outside the checkout is not the commit's
	}
	c.tried[name] = true
	out, err := git(c.root, c.commit+":"+filepath.ToSlash(name)+"\n", "cat-file", "--batch=%(objecttype)", "--follow-symlinks")
	content, isFile := bytes.CutPrefix(out, []byte("blob\n"))
	if err != nil || !isFile {
		return false, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return false, err
	}
	return true, os.WriteFile(path, bytes.TrimSuffix(content, []byte("\n")), 0o600)
}

func git(dir, input string, args ...string) ([]byte, error) {
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(input)
	// In a hook these are set for the top of the work tree, and would mislead git in a folder below it.
	for _, v := range os.Environ() {
		if !strings.HasPrefix(v, "GIT_DIR=") && !strings.HasPrefix(v, "GIT_WORK_TREE=") {
			cmd.Env = append(cmd.Env, v)
		}
	}
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("git: %s", bytes.TrimSpace(exit.Stderr))
	}
	return out, err
}
