package inject

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
)

// Move takes text out of the client's system text and into the turn's note.
type Move struct {
	// Match moves each match of a regular expression, and After all that follows the first. One of them is set.
	Match, After string
	// As is "extra" (the default), "fact" or "data".
	As string
}

type move struct {
	pattern *regexp.Regexp
	after   bool
	source  Source
}

func compileMoves(moves []Move) (compiled []move, err error) {
	for _, m := range moves {
		source, ok := map[string]Source{"": MovedExtra, "extra": MovedExtra, "fact": MovedFact, "data": MovedData}[m.As]
		if !ok {
			return nil, fmt.Errorf("cannot move text as %q", m.As)
		}
		// People write these line by line.
		pattern, err := regexp.Compile("(?m)" + cmp.Or(m.Match, m.After))
		if err != nil {
			return nil, err
		}
		compiled = append(compiled, move{pattern, m.Match == "", source})
	}
	return compiled, nil
}

// A cut is a span of system text to move. The part from start to end is what the note gets.
type cut struct {
	from, to   int
	start, end int
	source     Source
}

// appendCuts appends, in order and without overlap, the spans of text that change from turn to turn.
func (p *Prompt) appendCuts(cuts []cut, text []byte) []cut {
	if p.transparent {
		return cuts
	}
	first := len(cuts)
	// What an "after" rule takes is often a retrieved passage. No other rule looks inside it, or a
	// passage could promote itself to an instruction.
	head := text
	for _, m := range p.moves {
		if !m.after {
			continue
		}
		if at := m.pattern.FindIndex(text); at != nil {
			head = head[:min(at[1], len(head))]
			cuts = append(cuts, cut{at[1], len(text), at[1], len(text), m.source})
		}
	}
	tails := cuts[first:]
	slices.SortStableFunc(tails, byStart)
	for i := 1; i < len(tails); i++ {
		if tails[i-1].source == MovedData {
			cuts = cuts[:first+i]
			break
		}
		tails[i-1].to, tails[i-1].end = tails[i].from, tails[i].from
	}

	for _, m := range p.moves {
		if m.after {
			continue
		}
		for _, at := range m.pattern.FindAllIndex(head, -1) {
			if at[0] < at[1] {
				cuts = append(cuts, cut{at[0], at[1], at[0], at[1], m.source})
			}
		}
	}
	cuts = appendLineCuts(appendTurnSpans(cuts, head), head)
	slices.SortStableFunc(cuts[first:], byStart)
	return append(cuts[:first], widen(disjoint(cuts[first:]), text)...)
}

func byStart(a, b cut) int { return a.from - b.from }

// disjoint gives text that two cuts claim to the earlier one, unless the later
// one holds it to be data.
func disjoint(cuts []cut) []cut {
	kept := cuts[:0]
	for _, c := range cuts {
		for c.source == MovedData && len(kept) > 0 {
			last := &kept[len(kept)-1]
			if last.to <= c.from || last.source == MovedData {
				break
			}
			c.to, c.end = max(c.to, last.to), max(c.end, last.end)
			last.to, last.start, last.end = c.from, min(last.start, c.from), min(last.end, c.from)
			if last.from >= c.from {
				kept = kept[:len(kept)-1]
			}
		}
		if n := len(kept); n > 0 && c.from < kept[n-1].to {
			last := &kept[n-1]
			switch {
			case c.to <= last.to:
				continue
			case last.source == MovedData:
				last.to, last.end = c.to, max(c.end, last.end)
				continue
			default:
				c.from, c.start = last.to, max(c.start, last.to)
				c.end = max(c.end, c.start)
			}
		}
		kept = append(kept, c)
	}
	return kept
}

// widen makes each cut take the spacing that came with it, so that the text
// left behind is the same whether or not a turn has something to move.
func widen(cuts []cut, text []byte) []cut {
	kept, keptLine := 0, true // where the text after the last cut starts, and whether a line does too
	blankBefore := true       // whether a blank line, or nothing, comes before that
	for i := range cuts {
		c, limit := &cuts[i], len(text)
		if i+1 < len(cuts) {
			limit = cuts[i+1].from
		}
		before := bytes.TrimRight(text[kept:c.from], " \t")
		if len(before) > 0 {
			keptLine = before[len(before)-1] == '\n'
			above := bytes.TrimRight(before[:len(before)-1], " \t\r")
			blankBefore = keptLine && (len(above) == 0 || above[len(above)-1] == '\n')
		}
		end, endsLine := skipLineEnd(text[:limit], c.to)
		switch {
		case keptLine && (endsLine || c.to > c.from && text[c.to-1] == '\n'):
			c.from = kept + len(before)
			if text[c.to-1] != '\n' {
				c.to = end
			}
			for blankBefore {
				if end, endsLine = skipLineEnd(text[:limit], c.to); !endsLine {
					break
				}
				c.to = end
			}
		case keptLine:
			c.to = limit - len(bytes.TrimLeft(text[c.to:limit], " \t"))
		case c.to == len(text) || !isWordByte(text[c.to]):
			c.from = kept + len(before)
		}
		kept = c.to
	}
	// Text that ends in cuts ends where its last words do.
	for i, end := len(cuts)-1, len(text); i >= 0 && isBlank(text[cuts[i].to:end]); i-- {
		kept = 0
		if i > 0 {
			kept = cuts[i-1].to
		}
		cuts[i].from, cuts[i].to = kept+len(bytes.TrimRight(text[kept:cuts[i].from], jsonSpace)), end
		end = cuts[i].from
	}
	return cuts
}

// appendFinalNewlines cuts the newlines that end text, as widen would if there were something to move after them.
// It takes no more than the blank line that the built-in template puts back. The text's cuts start at first.
func appendFinalNewlines(cuts []cut, first int, text []byte) []cut {
	from := max(len(bytes.TrimRight(text, "\n")), len(text)-len("\n\n"))
	if from == len(text) || len(cuts) > first && cuts[len(cuts)-1].to > from {
		return cuts
	}
	return append(cuts, cut{from: from, to: len(text)})
}

// skipLineEnd returns the start of the next line if only spaces come between it and at.
func skipLineEnd(text []byte, at int) (next int, ok bool) {
	rest, ok := bytes.CutPrefix(bytes.TrimLeft(text[at:], " \t\r"), []byte("\n"))
	if !ok {
		return at, false
	}
	return len(text) - len(rest), true
}

// appendTurnSpans finds each <turn>…</turn>, except where backticks or a code fence quote it.
func appendTurnSpans(cuts []cut, text []byte) []cut {
	const open, close = "<turn>", "</turn>"
	fenced := false
	for at := 0; ; {
		length := bytes.Index(text[at:], []byte(close))
		if length < 0 {
			return cuts
		}
		end := at + length
		start := end
		if i := bytes.LastIndex(text[at:end], []byte(open)); i >= 0 {
			start = at + i
		}
		for line := range bytes.Lines(text[at:start]) {
			fenced = fenced != isFence(bytes.TrimSpace(line))
		}
		if start < end && !fenced && (start == 0 || text[start-1] != '`') {
			cuts = append(cuts, cut{start, end + len(close), start + len(open), end, MovedExtra})
		}
		at = end + len(close)
	}
}

// isFence reports whether a trimmed line opens or closes a block of code.
func isFence(line []byte) bool {
	return bytes.HasPrefix(line, []byte("```")) && bytes.Count(line, []byte("```")) == 1
}

// appendLineCuts finds clock lines and "This turn" sections outside code fences.
func appendLineCuts(cuts []cut, text []byte) []cut {
	var section cut
	var sectionLevel int // zero outside a section
	fenced, hasText := false, false
	endSection := func(at int) {
		section.to, section.end, sectionLevel = at, at, 0
		section.start = min(section.start, at)
		cuts = append(cuts, section)
	}
	for at, next := 0, 0; at < len(text); at = next {
		next = min(indexFrom(text, at, '\n')+1, len(text))
		line := bytes.TrimSpace(text[at:next])
		hasText = hasText || len(line) > 0
		if fenced = fenced != isFence(line); fenced {
			continue
		}
		title, level := heading(line)
		blankEnds := sectionLevel == colonHeading && len(line) == 0 && hasText
		if sectionLevel > 0 && (blankEnds || level > 0 && level <= sectionLevel && level != colonHeading) {
			endSection(at)
		}
		switch {
		case sectionLevel > 0:
		case level > 0 && isTurnTitle(title):
			section, sectionLevel, hasText = cut{from: at, start: next, source: MovedExtra}, level, false
		case isClock(line):
			start := at + bytes.Index(text[at:next], line)
			cuts = append(cuts, cut{start, start + len(line), start, start + len(line), Clock})
		}
	}
	if sectionLevel > 0 {
		endSection(len(text))
	}
	return cuts
}

// Headings below Markdown's six levels.
const (
	bracketHeading = 7 // **Title**, [Title] or 【Title】
	colonHeading   = 8 // Title:, whose section ends at a blank line
)

// heading returns the title and level of a line that is a heading, and otherwise level 0.
func heading(line []byte) (title []byte, level int) {
	if len(line) == 0 {
		return nil, 0
	}
	if line[0] == '#' {
		title = bytes.TrimLeft(line, "#")
		return title, min(len(line)-len(title), 6)
	}
	bare := bytes.TrimSuffix(bytes.TrimSuffix(line, []byte(":")), []byte("："))
	for _, pair := range [...][2]string{{"**", "**"}, {"[", "]"}, {"【", "】"}} {
		if line[0] == pair[0][0] && bytes.HasPrefix(bare, []byte(pair[0])) && bytes.HasSuffix(bare, []byte(pair[1])) {
			return bare, bracketHeading
		}
	}
	if len(bare) < len(line) {
		return bare, colonHeading
	}
	return nil, 0
}

// isTurnTitle takes the title alone or with an aside in parentheses.
func isTurnTitle(title []byte) bool {
	if aside := bytes.IndexAny(title, "(（"); aside >= 0 {
		title = title[:aside]
	}
	title = bytes.Trim(title, " \t#*[]【】:：")
	return bytes.EqualFold(title, []byte("This turn")) || bytes.EqualFold(title, []byte("This turn only")) || string(title) == "本轮补充"
}
