package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/preface/preface/inject"
	"github.com/preface/preface/proxy/rewrite"
)

// explain describes a rewrite for a person.
func explain(p *rewrite.Preview, in *rewrite.Incoming) string {
	var b strings.Builder
	fmt.Fprintf(&b, "route    %s\napi      %s\n", p.Route.Name, in.Endpoint.API.Name)
	if p.Bypassed {
		b.WriteString("bypass matches this request: it would be relayed untouched\n")
		return b.String()
	}
	fmt.Fprintf(&b, "version  %s\n", p.Version)
	if p.Marked > 0 {
		fmt.Fprintf(&b, "marked   %d tool result(s)\n", p.Marked)
	}

	fmt.Fprintf(&b, "\n%-14s %9s %9s\n", "layer", "bytes", "~tokens")
	for layer, size := range p.Sizes {
		if size.Bytes > 0 {
			fmt.Fprintf(&b, "%-14s %9d %9d\n", inject.Layer(layer), size.Bytes, size.Tokens)
		}
	}

	b.WriteString("\nsystem prompt\n")
	shared, stable := 0, 0
	for shared < len(p.Segments) && p.Segments[shared].Shared {
		stable += len(p.Segments[shared].Text)
		shared++
	}
	writeSegments(&b, p.Segments[:shared])
	fmt.Fprintf(&b, "---- the stable prefix ends here, after %d bytes that all conversations share", stable)
	if shared < len(p.Segments) {
		b.WriteString("; the rest is pinned per conversation")
	}
	b.WriteString(" ----\n")
	if rest := slices.Clone(p.Segments[shared:]); len(rest) > 0 {
		rest[0].Text = strings.TrimPrefix(rest[0].Text, "\n") // the rule above has ended that line
		writeSegments(&b, rest)
	}

	if p.Note != "" {
		b.WriteString("\nnote, at the end of the user's message\n")
		writeLines(&b, "note", p.Note)
	}
	return b.String()
}

// writeSegments prints whole lines. One that several layers share, as a
// template's own text and a variable may, carries all their names.
func writeSegments(b *strings.Builder, segments []inject.Segment) {
	var names []string
	var line, above string
	flush := func() {
		label := strings.Join(names, "+")
		if label == above || label == "" {
			label = ""
		} else {
			above = label
		}
		writeLines(b, label, line)
		names, line = nil, ""
	}
	for _, s := range segments {
		for piece := range strings.Lines(s.Text) {
			if name := s.Layer.String(); piece != "\n" && !slices.Contains(names, name) {
				names = append(names, name)
			}
			if line += piece; strings.HasSuffix(piece, "\n") {
				flush()
			}
		}
	}
	flush()
}

func writeLines(b *strings.Builder, label, text string) {
	for line := range strings.Lines(text) {
		b.WriteString(strings.TrimRight(fmt.Sprintf("%-14s | %s", label, line), " \n") + "\n")
		label = ""
	}
}
