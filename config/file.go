package config

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFile bounds a config file, a template or a CA bundle.
const maxFile = 4 << 20

// fingerprints maps a path to the hash of its bytes, which is zero if the file
// could not be read.
type fingerprints map[string][sha256.Size]byte

var emptyFile = sha256.Sum256(nil)

// read returns a file's bytes and records their hash. Its errors leave the
// path to the caller.
func (f fingerprints) read(path string) (data []byte, err error) {
	defer func() {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
	}()
	f[path] = [sha256.Size]byte{}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if data, err = io.ReadAll(io.LimitReader(file, maxFile+1)); err != nil {
		return nil, err
	}
	if len(data) > maxFile {
		return nil, fmt.Errorf("it is larger than %d MiB", maxFile>>20)
	}
	f[path] = sha256.Sum256(data)
	if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() {
		delete(f, path) // a pipe can be read only once, so it is not watched
	}
	return data, nil
}

func (f fingerprints) readText(path string) ([]byte, error) {
	data, err := f.read(path)
	if err != nil {
		return nil, err
	}
	return Text(data)
}

// Text turns a saved file into UTF-8. A byte order mark selects UTF-16 and is
// dropped; any other encoding is an error.
func Text(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	n := 0
	for line := range bytes.Lines(text) {
		n++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", n)
		}
	}
	return text, nil
}
