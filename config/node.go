package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// A few lines of aliases can stand for a tree of any size, or an endless one.
const (
	maxValues  = 200_000
	maxNesting = 64
)

// node is a value in the file, or one from a flag, with what a message about
// it needs. Its readers report mistakes and return a harmless value, so that
// one pass finds them all. The zero node is a value that nobody gave.
type node struct {
	*yaml.Node // never an alias
	l          *loader
	file       string // "" for a flag
	name       string // prompt.role, or --listen
}

// parse returns the file's one document, or the zero node if there is none to read.
func (l *loader) parse(path string) node {
	whole := node{&yaml.Node{}, l, path, "the file"}
	text, err := l.files.readText(path)
	if err != nil {
		whole.report(fmt.Sprintf("cannot read the file: %v", err), "")
		return node{}
	}
	var root node
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		if err := documents.Decode(&doc); errors.Is(err, io.EOF) {
			return root
		} else if err != nil {
			l.problems = append(l.problems, syntaxProblem(path, string(text), err))
			return node{}
		}
		next, budget := whole.child(doc.Content[0], whole.name), maxValues
		switch {
		case next.null():
		case root.given():
			next.report("a second YAML document starts here", "remove the --- line above it")
			return node{}
		case next.Kind != yaml.MappingNode:
			next.mustBe("a mapping", cmp.Or(slipHint(next.Value), mappingHint))
			return node{}
		case !bounded(next.Node, maxNesting, &budget):
			whole.report(fmt.Sprintf("with its aliases expanded, the file has over %d values or %d levels", maxValues, maxNesting),
				"look for an alias inside its own anchor")
			return node{}
		default:
			root = next
		}
	}
}

func bounded(n *yaml.Node, depth int, budget *int) bool {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	*budget--
	return *budget >= 0 && depth > 0 &&
		!slices.ContainsFunc(n.Content, func(c *yaml.Node) bool { return !bounded(c, depth-1, budget) })
}

func (n node) child(c *yaml.Node, name string) node {
	if c.Kind == yaml.AliasNode {
		c = c.Alias
	}
	if c.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(c.Tag, "!!") {
		// Otherwise `role: !include role.md` would be the text "role.md".
		node{c, n.l, n.file, name}.fail("has a YAML tag, which preface does not read", "put quotes around text that starts with !")
	}
	return node{c, n.l, n.file, name}
}

func (n node) given() bool { return n.Node != nil }
func (n node) null() bool  { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func (n node) problem(message, hint string) Problem {
	return Problem{File: n.file, Line: n.Line, Message: message, Hint: hint}
}

func (n node) report(message, hint string) {
	n.l.problems = append(n.l.problems, n.problem(message, hint))
}

// fail reports a sentence whose subject is n.
func (n node) fail(predicate, hint string) { n.report(n.name+" "+predicate, hint) }

func (n node) mustBe(kind, hint string) {
	is := map[yaml.Kind]string{yaml.ScalarNode: "text", yaml.SequenceNode: "a list", yaml.MappingNode: "a mapping"}
	n.fail("must be "+kind+", not "+is[n.Kind], hint)
}

// items returns a list's items. Anything else is a list of one, or of none if empty.
func (n node) items() []node {
	if n.null() {
		return nil
	}
	if n.Kind != yaml.SequenceNode {
		return []node{n}
	}
	items := make([]node, len(n.Content))
	for i, c := range n.Content {
		items[i] = n.child(c, fmt.Sprintf("%s[%d]", n.name, i))
	}
	return items
}

type entry struct{ key, value node }

// leadingWord is as much of a key as a message quotes: a missing space, as in
// {key:sk-123}, makes a secret part of the key.
var leadingWord = regexp.MustCompile(`^[\pL\pN\x{A0}\x{3000}_.-]{0,32}`)

// entries returns a mapping's own pairs in order, then those that its merge keys add.
func (n node) entries() []entry {
	if n.null() {
		return nil
	}
	if n.Kind != yaml.MappingNode {
		n.mustBe("a mapping", cmp.Or(slipHint(n.Value), mappingHint))
		return nil
	}
	var entries, merged []entry
	lines := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := n.child(pair[0], "a key of "+n.name)
		name := leadingWord.FindString(key.Value)
		if n.name != "the file" {
			name = n.name + "." + name
		}
		switch {
		case key.Kind != yaml.ScalarNode:
			key.mustBe("text", quoteHint)
		case key.ShortTag() == "!!merge":
			for _, source := range n.child(pair[1], n.name).items() {
				source.name = n.name
				merged = append(merged, source.entries()...)
			}
		case lines[key.Value] > 0:
			key.report(name+" is set twice", fmt.Sprintf("the first is on line %d", lines[key.Value]))
		default:
			lines[key.Value] = key.Line
			entries = append(entries, entry{key, n.child(pair[1], name)})
		}
	}
	for _, e := range merged {
		if lines[e.key.Value] == 0 {
			lines[e.key.Value] = e.key.Line
			entries = append(entries, e)
		}
	}
	return entries
}

// fields maps each key that a mapping may have to its reader.
type fields map[string]func(node)

// read hands each value of the mapping n to its reader.
func (f fields) read(n node) {
	for _, e := range n.entries() {
		switch read, key := f[e.key.Value], e.key.Value; {
		case read != nil:
			read(e.value)
		case strings.HasPrefix(key, "x-") && n.name == "the file": // a place for anchors
		default:
			word := leadingWord.FindString(key)
			hint := keyHint(word, slices.Sorted(maps.Keys(f)))
			if strings.HasPrefix(key, word+":") {
				hint = "put a space after the colon"
			}
			hint = cmp.Or(slipHint(key), hint)
			e.key.report(fmt.Sprintf("unknown key %q", e.value.name), hint)
		}
	}
}

// set makes a field's reader from a place and a way to read a value.
func set[T any](place *T, read func(node) T) func(node) {
	return func(n node) { *place = read(n) }
}

// keep makes a reader that leaves the value to be read later.
func keep(place *node) func(node) { return func(n node) { *place = n } }

// listOf reads one value or a list of them.
func listOf[T any](read func(node) T) func(node) []T {
	return func(n node) (list []T) {
		for _, item := range n.items() {
			list = append(list, read(item))
		}
		return list
	}
}
