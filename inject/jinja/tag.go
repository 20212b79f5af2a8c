package jinja

import (
	"slices"
	"strings"
)

// tag is a piece of a template: text, an output or a statement.
type tag struct {
	at       position
	name     string // textTag, outputTag or the statement's keyword
	text     string
	args     words
	literals []string // the strings among args, which hold only an index
	body     []*tag
	branches []*tag // elif and else
	placed   bool   // a block that some layout shows
}

const (
	textTag   = "text "
	outputTag = "{{"
)

// nest puts each tag's body and branches inside it.
func nest(flat []*tag, at *position) []*tag {
	root := &tag{}
	open := []*tag{root}
	for _, t := range flat {
		*at = t.at
		parent := open[len(open)-1]
		last := parent
		if n := len(parent.branches); n > 0 {
			last = parent.branches[n-1]
		}
		switch t.name {
		case "elif", "else":
			if last.name == "else" || parent.name != "if" && (parent.name != "for" || t.name == "elif") {
				fail("unexpected %s", t.name)
			}
			if t.name == "else" {
				t.args.end()
			}
			parent.branches = append(parent.branches, t)
		case "end" + parent.name:
			if parent == root {
				fail("unexpected %s", t.name)
			}
			if parent.name == "block" && len(parent.args) > 0 {
				t.args.take(parent.args[0].Val)
			}
			t.args.end()
			open = open[:len(open)-1]
		case "endif", "endfor", "endset", "endfilter", "endmacro", "endblock", "endraw":
			if parent == root {
				fail("unexpected %s", t.name)
			}
			fail("unexpected %s: the %s on line %d is still open", t.name, parent.name, parent.at.line)
		case textTag, outputTag, "include", "import", "from", "extends":
			last.body = append(last.body, t)
		case "if", "for", "set", "filter", "macro", "block":
			last.body = append(last.body, t)
			if t.name != "set" || t.args.find("=") < 0 {
				if open = append(open, t); len(open) > maxDepth {
					fail("tags are nested more than %d deep", maxDepth)
				}
			}
		default:
			known := strings.Fields("if elif else endif for endfor set endset filter endfilter macro endmacro block endblock include import from extends")
			refuse(suggest(t.name, slices.Values(known), seeDocs), "unsupported tag %q", t.name)
		}
	}
	if t := open[len(open)-1]; t != root {
		*at = t.at
		fail("%s is not closed with end%s", t.name, t.name)
	}
	return root.body
}
