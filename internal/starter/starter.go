// Package starter holds the files that a new project begins with.
package starter

import (
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

//go:embed en zh
var files embed.FS

// Write copies the files of a language, "en" or "zh", into dir. It leaves alone
// whatever is there, and reports each path and whether it wrote it.
func Write(dir, language string, report func(path string, written bool)) error {
	tree, err := fs.Sub(files, language)
	if err != nil {
		return err
	}
	return fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(dir, filepath.FromSlash(name))
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return os.MkdirAll(path, 0o777)
		}
		data, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if errors.Is(err, fs.ErrExist) {
			report(path, false)
			return nil
		} else if err != nil {
			return err
		}
		_, err = f.Write(data)
		if err = errors.Join(err, f.Close()); err != nil {
			return errors.Join(err, os.Remove(path)) // or the next run would keep half a file
		}
		report(path, true)
		return nil
	})
}
