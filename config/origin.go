package config

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Place is a line of a file. Line is 0 for the whole file, and File is "" if there is none.
type Place struct {
	File string
	Line int
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Origin tells where the settings of one route's prompt were written.
type Origin struct {
	File string // the config file, or ""

	top, route, template node
	canary               bool
}

// NewOrigin reads again the file that [Load] accepted with the same arguments.
func NewOrigin(f Flags, getenv func(string) string) Origin {
	l := &loader{getenv: getenv, files: fingerprints{}}
	o := Origin{template: l.flag("prompt", f.Prompt)}
	if path := l.flag("config", f.Config); path.given() {
		o.File, o.top = path.Value, l.parse(path.Value)
	}
	return o
}

// Of narrows o to a route's usual prompt, or to its canary.
func (o Origin) Of(route string, canary bool) Origin {
	o.route, o.canary = node{}, canary
	if routes := o.top.under("routes"); routes.given() {
		for _, item := range routes.items() {
			if name := item.under("name"); name.given() && strings.TrimSpace(name.Value) == route {
				o.route = item
			}
		}
	}
	return o
}

// under returns the value at a path of keys, or the zero node.
func (n node) under(keys ...string) node {
	for _, key := range keys {
		if !n.given() || n.Kind != yaml.MappingNode {
			return node{}
		}
		entries := n.entries()
		i := slices.IndexFunc(entries, func(e entry) bool { return e.key.Value == key })
		if i < 0 {
			return node{}
		}
		n = entries[i].value
	}
	return n
}

func firstGiven(nodes ...node) node {
	if i := slices.IndexFunc(nodes, node.given); i >= 0 {
		return nodes[i]
	}
	return node{}
}

// prompt returns the value in effect of a key under prompt.
func (o Origin) prompt(key string) node {
	own, top := o.route.under("prompt", key), o.top.under("prompt", key)
	if key == "template" {
		top = firstGiven(o.template, top)
	}
	switch canary := o.route.under("prompt", "canary"); {
	case !o.canary:
		return firstGiven(own, top)
	case canary.given():
		return firstGiven(canary.under(key), own, top)
	}
	return firstGiven(own, o.top.under("prompt", "canary", key), top)
}

// Text is the place of a line, counted from 0, of a key under prompt, such as role.
func (o Origin) Text(key string, line int) Place {
	n := o.prompt(key)
	if !n.given() {
		return Place{File: o.File}
	}
	if n.Style&yaml.LiteralStyle == 0 { // the only style that keeps the file's lines
		return Place{n.file, n.Line}
	}
	blank := strings.Count(n.Value[:len(n.Value)-len(strings.TrimLeft(n.Value, " \t\n"))], "\n")
	return Place{n.file, n.Line + 1 + blank + line}
}

// Template is the place of a line in one of the template's files.
func (o Origin) Template(name string, line int) Place {
	if n := o.prompt("template"); n.given() {
		name = filepath.Join(filepath.Dir(n.path()), name)
	}
	return Place{name, line}
}

// Bypass is the place of the route's bypass number i.
func (o Origin) Bypass(i int) Place {
	if n := firstGiven(o.route.under("bypass"), o.top.under("bypass")); n.given() && i < len(n.items()) {
		return Place{n.file, n.items()[i].Line}
	}
	return Place{File: o.File}
}
