package jinja

import (
	"io/fs"
	"path"
	"strings"
	"unicode/utf8"
)

// Source is a template and every file it includes, imports or extends.
// Names are slash paths relative to the entry point's folder.
type Source struct {
	Name  string
	Files map[string]string
}

func (s Source) read(name string) (string, error) {
	text, ok := s.Files[name]
	if !ok {
		return "", fs.ErrNotExist
	}
	return text, nil
}

// Gather reads the template name and all it refers to, once each, dropping byte order marks
// and ending each line with LF. Besides name, read is only given clean relative paths that stay
// inside the entry point's folder. A fault is an *Error.
func Gather(name string, read func(name string) (string, error)) (src Source, err error) {
	l := newLoader(name, read)
	defer catch(&l.at, &err)
	l.follow(l.load(name))
	return Source{Name: name, Files: l.texts}, nil
}

// loader reads and parses each file once.
type loader struct {
	at    position
	read  func(name string) (string, error)
	texts map[string]string
	trees map[string][]*tag
	bytes int
	tags  int
}

func newLoader(entry string, read func(string) (string, error)) *loader {
	return &loader{at: position{file: entry}, read: read, texts: map[string]string{}, trees: map[string][]*tag{}}
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func (l *loader) load(name string) []*tag {
	if tree, ok := l.trees[name]; ok {
		return tree
	}
	if len(l.texts) == maxFiles {
		fail("the template has more than %d files", maxFiles)
	}
	text, err := l.read(name)
	if err != nil {
		fail("cannot read %q: %v", name, err)
	}
	if l.bytes += len(text); l.bytes > maxSource {
		fail("the template and its files are larger than %d MiB", maxSource>>20)
	}
	from := l.at
	l.at = position{file: name}
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		refuse("save it as UTF-8", "the file is not UTF-8 text")
	}
	text = lineEnds.Replace(strings.TrimLeft(text, "\ufeff"))
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n" // it is never printed, so its absence must not make another version
	}
	l.texts[name], l.trees[name] = text, nest(l.scan(text), &l.at)
	l.at = from
	return l.trees[name]
}

func (l *loader) follow(tags []*tag) {
	for _, t := range tags {
		switch t.name {
		case "include", "import", "from", "extends":
			l.at = t.at
			if name, _ := t.target(); !l.has(name) {
				l.follow(l.load(name))
			}
		}
		l.follow(t.body)
		l.follow(t.branches)
	}
}

func (l *loader) has(name string) bool {
	_, ok := l.trees[name]
	return ok
}

// target returns the file that a tag names, and the words after it.
func (t *tag) target() (string, words) {
	if len(t.args) == 0 || !isString(t.args[0]) || len(t.args) > 1 && !isName(t.args[1]) {
		refuse("to choose between files, put each tag in a branch of an if", "%s needs one quoted file name", t.name)
	}
	written := t.literal(t.args[0])
	name := path.Clean(written)
	if !fs.ValidPath(name) || strings.Contains("/"+written+"/", "/../") || strings.ContainsAny(name, "\\:\x00") {
		refuse("name files from the main template's folder, with forward slashes and no ..",
			"%q is outside the template's folder", written)
	}
	return name, t.args[1:]
}
