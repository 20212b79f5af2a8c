package analyze

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// suggest returns a turn.move rule, as YAML, for the change at a line of the
// system text after, counted from 1. It returns "" if nothing constant marks the place.
func suggest(before, after string, line int) string {
	old, now := lines(before), lines(after)
	if line < 1 || line > len(now) {
		return ""
	}
	changed, tail := now[line-1], now[line:]
	label := ""
	if line <= len(old) {
		label = commonLabel(changed, old[line-1])
	}
	// If the text changes from here to its end, it is most likely retrieved passages.
	toEnd := !slices.ContainsFunc(tail, func(l string) bool { return strings.TrimSpace(l) != "" && slices.Contains(old, l) })
	alone := !slices.ContainsFunc(tail, func(l string) bool { return strings.TrimSpace(l) != "" })
	if label != "" && (!toEnd || alone) {
		return "{match: " + pattern(label, ".*") + ", as: fact}"
	}
	if !toEnd {
		return ""
	}
	for _, above := range slices.Backward(now[:line-1]) {
		if above = strings.TrimRightFunc(above, unicode.IsSpace); above != "" && (label == "" || strings.HasSuffix(above, ":")) {
			label = above
		}
		if above != "" {
			break
		}
	}
	if label == "" {
		return ""
	}
	return "{after: " + pattern(label, "") + ", as: data}"
}

func lines(text string) []string { return strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n") }

// commonLabel returns the words that two lines start with, up to a colon or a digit.
func commonLabel(a, b string) string {
	end := 0
	for i, c := range a {
		next := i + len(string(c))
		if !strings.HasPrefix(b, a[:min(next, len(a))]) || unicode.IsDigit(c) {
			break
		}
		if !unicode.IsLetter(c) || c > unicode.MaxLatin1 {
			end = next
		}
		if c == ':' || c == '：' {
			break
		}
	}
	if !strings.ContainsFunc(a[:end], unicode.IsLetter) {
		return ""
	}
	return a[:end]
}

// pattern returns a YAML string with a regular expression for a line that starts with label.
func pattern(label, rest string) string {
	printable := strings.Map(func(c rune) rune {
		if !unicode.IsPrint(c) && c != '\t' {
			return '.'
		}
		return c
	}, regexp.QuoteMeta(label))
	return "'^" + strings.ReplaceAll(printable, "'", "''") + rest + "'"
}
