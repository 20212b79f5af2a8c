package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"
)

// epoch dates every entry, so that the same source gives the same checksums.
// A zip file can hold no earlier year.
var epoch = time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)

// An entry is a file, or a folder if its name ends in a slash.
type entry struct {
	name  string
	mode  fs.FileMode
	owner int
	data  []byte
}

// readManual returns what goes in an archive beside the binary.
func readManual() (entries []entry, err error) {
	checkout := os.DirFS(".")
	for _, root := range []string{"README.md", "CHANGELOG.md", "docs", "examples"} {
		err := fs.WalkDir(checkout, root, func(name string, d fs.DirEntry, err error) error {
			// Hidden files are a developer's own, and may hold keys.
			if err != nil || d.IsDir() || strings.Contains(name, "/.") {
				return err
			}
			data, err := fs.ReadFile(checkout, name)
			e := entry{name: name, mode: 0o644, data: data}
			// By its text, since a checkout on Windows has no modes.
			if bytes.HasPrefix(data, []byte("#!")) {
				e.mode = 0o755
			}
			entries = append(entries, e)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// archive packs everything in one folder that has the archive's name.
func archive(t target, binary []byte, manual []entry) (name string, data []byte, err error) {
	program, extension, pack := "preface", ".tar.gz", packTarGzip
	if t.os == "windows" {
		program, extension, pack = "preface.exe", ".zip", packZip
	}
	folder := fmt.Sprintf("preface_%s_%s_%s", t.version, t.os, t.arch)
	entries := append([]entry{{name: program, mode: 0o755, data: binary}}, manual...)
	for i := range entries {
		entries[i].name = path.Join(folder, entries[i].name)
	}
	data, err = pack(entries)
	return folder + extension, data, err
}

func packTarGzip(entries []entry) ([]byte, error) {
	var b bytes.Buffer
	compressed := gzip.NewWriter(&b)
	w := tar.NewWriter(compressed)
	for _, e := range entries {
		err := w.WriteHeader(&tar.Header{Name: e.name, Mode: int64(e.mode), Uid: e.owner, Gid: e.owner, Size: int64(len(e.data)), ModTime: epoch})
		if err == nil {
			_, err = w.Write(e.data)
		}
		if err != nil {
			return nil, err
		}
	}
	err := errors.Join(w.Close(), compressed.Close())
	return b.Bytes(), err
}

func packZip(entries []entry) ([]byte, error) {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for _, e := range entries {
		header := &zip.FileHeader{Name: e.name, Method: zip.Deflate, Modified: epoch}
		header.SetMode(e.mode)
		f, err := w.CreateHeader(header)
		if err == nil {
			_, err = f.Write(e.data)
		}
		if err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return b.Bytes(), err
}
