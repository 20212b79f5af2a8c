package jinja

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Line is a line of text, and the line of a template's file that it came from.
type Line struct {
	File   string
	Number int
	Text   string
}

// lineMark carries an index through a rendering. No file can hold a NUL.
var lineMark = regexp.MustCompile("\x00([0-9]+)\x00")

// Trace renders src and says where each line of the result began. The text of
// a macro, or of a set or filter block, belongs to the line that prints it.
func Trace(src Source, vars map[string]Value) (lines []Line, err error) {
	l := newLoader(src.Name, src.read)
	defer catch(&l.at, &err)
	l.follow(l.load(src.Name))
	var places []position
	for name, tree := range l.trees {
		l.trees[name] = markLines(tree, &places)
	}
	t, err := compile(l, src.Name, slices.Sorted(maps.Keys(vars)))
	if err != nil {
		return nil, err
	}
	text, err := t.Render(vars)
	if err != nil {
		return nil, err
	}
	last := position{file: src.Name, line: 1}
	for line := range strings.Lines(text) {
		at := last
		for _, m := range lineMark.FindAllStringSubmatchIndex(line, -1) {
			if i, err := strconv.Atoi(line[m[2]:m[3]]); err == nil && i < len(places) {
				if last = places[i]; m[0] == 0 {
					at = last
				}
			}
		}
		lines = append(lines, Line{at.file, at.line, strings.TrimSuffix(lineMark.ReplaceAllString(line, ""), "\n")})
	}
	return lines, nil
}

// markLines returns tags with a mark before each output, and before each line of text.
func markLines(tags []*tag, places *[]position) (marked []*tag) {
	mark := func(at position) string {
		*places = append(*places, at)
		return "\x00" + strconv.Itoa(len(*places)-1) + "\x00"
	}
	for _, t := range tags {
		switch t.name {
		case textTag:
			var text strings.Builder
			at := t.at
			for line := range strings.Lines(t.text) {
				text.WriteString(mark(at) + line)
				at.line++
			}
			t.text = text.String()
		case outputTag, "filter":
			marked = append(marked, &tag{at: t.at, name: textTag, text: mark(t.at)})
		case "set", "macro":
		default:
			t.body, t.branches = markLines(t.body, places), markLines(t.branches, places)
		}
		marked = append(marked, t)
	}
	return marked
}

// Literals returns the text that src's files hold outside tags and comments,
// one Line for each line that has any, in the order of file names and lines.
func Literals(src Source) (lines []Line, err error) {
	l := newLoader(src.Name, src.read)
	defer catch(&l.at, &err)
	l.follow(l.load(src.Name))
	var walk func([]*tag)
	walk = func(tags []*tag) {
		for _, t := range tags {
			for i, text := range strings.Split(t.text, "\n") {
				switch last := len(lines) - 1; {
				case strings.TrimSpace(text) == "":
				case last >= 0 && lines[last].File == t.at.file && lines[last].Number == t.at.line+i:
					lines[last].Text += text
				default:
					lines = append(lines, Line{t.at.file, t.at.line + i, text})
				}
			}
			walk(t.body)
			walk(t.branches)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.trees)) {
		walk(l.trees[name])
	}
	return lines, nil
}
