package config

import (
	"fmt"
	"math"
	"net/textproto"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v4"

	"github.com/preface/preface/inject"
)

const (
	quoteHint   = `put quotes around text that holds ": " or starts with { or [`
	mappingHint = "write key: value, with a space after the colon"
)

// text returns a scalar as it was written, whatever type YAML would give it.
func (n node) text() string {
	if n.Kind != yaml.ScalarNode {
		n.mustBe("text", quoteHint)
		return ""
	}
	if n.null() {
		return ""
	}
	return n.Value
}

// word returns a scalar that may not be empty, trimmed, or "" after reporting why not.
func (n node) word() string {
	s := strings.TrimSpace(n.text())
	if s == "" && n.Kind == yaml.ScalarNode {
		n.fail("is empty", "give it a value, or remove it")
	}
	return s
}

// parsed reads a value that is no secret; hint says what parse accepts.
func parsed[T any](n node, hint string, parse func(string) (T, bool)) (value T) {
	if n.Kind != yaml.ScalarNode {
		n.mustBe("one value", hint)
		return value
	}
	v, ok := parse(strings.TrimSpace(n.Value))
	if !ok {
		n.fail(fmt.Sprintf("cannot be %.40q", n.Value), hint)
		return value
	}
	return v
}

// oneOf reads one of the allowed words. After a mistake it returns the first.
func oneOf(allowed ...string) func(node) string {
	return func(n node) string {
		return allowed[parsed(n, "use one of "+strings.Join(allowed, ", "), func(s string) (int, bool) {
			i := slices.Index(allowed, strings.ToLower(s))
			return i, i >= 0
		})]
	}
}

// either reads one of two words, and reports whether it is the second.
func either(no, yes string) func(node) bool {
	return func(n node) bool { return oneOf(no, yes)(n) == yes }
}

func (n node) boolean() bool {
	return parsed(n, "use true or false", func(s string) (bool, bool) {
		i := slices.Index([]string{"false", "true", "no", "yes", "off", "on"}, strings.ToLower(s))
		return i%2 == 1, i >= 0
	})
}

func between(least, most int) func(node) int {
	return func(n node) int {
		return parsed(n, fmt.Sprintf("use a whole number from %d to %d", least, most), func(s string) (int, bool) {
			i, err := strconv.Atoi(s)
			return i, err == nil && least <= i && i <= most
		})
	}
}

func parseDuration(s string) (time.Duration, bool) {
	if days, ok := strings.CutSuffix(s, "d"); ok {
		d, err := time.ParseDuration(days + "h")
		return d * 24, err == nil && d >= 0 && d < math.MaxInt64/24 && !strings.ContainsFunc(days, unicode.IsLetter)
	}
	d, err := time.ParseDuration(s)
	return d, err == nil && d >= 0
}

func (n node) durationOrZero() time.Duration {
	return parsed(n, "use a time with its unit, such as 0s, 25s or 15m", parseDuration)
}

func (n node) duration() time.Duration {
	return parsed(n, "use a time above zero with its unit, such as 10s, 15m, 1h or 30d", func(s string) (time.Duration, bool) {
		d, ok := parseDuration(s)
		return d, ok && d > 0
	})
}

func sizeBetween(least, most uint64) func(node) int64 {
	hint := fmt.Sprintf("use a size from %s to %s, such as 64MiB", humanize.IBytes(least), humanize.IBytes(most))
	return func(n node) int64 {
		return parsed(n, hint, func(s string) (int64, bool) {
			size, err := humanize.ParseBytes(s)
			// ParseBytes drops commas, and would read 1,5GB as 15GB.
			return int64(size), err == nil && least <= size && size <= most && !strings.Contains(s, ",")
		})
	}
}

// path reads a file name. One in the config file is relative to that file.
func (n node) path() string {
	p := n.word()
	if rest, ok := strings.CutPrefix(p, "~/"); ok && n.l.home() != "" {
		return filepath.Join(n.l.home(), rest)
	}
	if p == "" || filepath.IsAbs(p) {
		return p
	}
	return filepath.Join(filepath.Dir(n.file), p)
}

// pattern reads one glob. After a mistake it returns one that compiles.
func (n node) pattern() string {
	if n.word() == "" {
		return "*"
	}
	if _, err := inject.NewGlobs([]string{n.Value}); err != nil {
		n.fail("is not a valid glob", `close each [ and {, or put \ before it to mean the character itself`)
		return "*"
	}
	return n.Value
}

// globsOf reads one glob or a list of them.
func globsOf(read func(node) string) func(node) inject.Globs {
	return func(n node) inject.Globs {
		globs, err := inject.NewGlobs(listOf(read)(n))
		if err != nil {
			n.fail("is not valid: "+err.Error(), "")
		}
		return globs
	}
}

var headerToken = regexp.MustCompile("^[A-Za-z0-9!#$%&'+.^_`|~-]+$")

// headers calls each with the canonical name and the value of a mapping's entries.
func (n node) headers(each func(name string, value node)) {
	seen := map[string]bool{}
	for _, e := range n.entries() {
		switch name := textproto.CanonicalMIMEHeaderKey(e.key.Value); {
		case !headerToken.MatchString(name):
			e.key.fail("is not a header name", "write Name: value, with a space after the colon")
		case seen[name]:
			e.value.fail("is set twice", "header names ignore case")
		default:
			seen[name] = true
			each(name, e.value)
		}
	}
}

// Only a name of words in capitals is quoted: anything else may be a pasted key.
var variableName = regexp.MustCompile(`^[A-Z][A-Z0-9]{0,15}(_[A-Z0-9]{1,16})*$`)

// secret reads the variable that n names, trimmed. Offline it returns "".
func (n node) secret() Secret {
	name := n.word()
	if name == "" || n.l.flags.Offline {
		return ""
	}
	value := strings.TrimSpace(n.l.getenv(name))
	switch {
	case value == "" && variableName.MatchString(name):
		n.fail("names "+name+", which is unset or empty", "set it in preface's environment")
	case value == "":
		n.fail("names a variable that is unset or empty", "give the variable's name, such as OPENAI_API_KEY: no $, and not the key itself")
	case strings.ContainsFunc(value, unicode.IsControl):
		n.fail("names a variable that holds a line break or another control character", "set it to the key alone")
	}
	return Secret(value)
}

var unspacedComment = regexp.MustCompile(`^#[^\s#]`)

// cutShort refuses the like of "content: Where is order #7?", whose end YAML drops as a comment.
func (n node) cutShort(y *yaml.Node) {
	if y.Kind == yaml.ScalarNode && y.Style == 0 && y.Value != "" && unspacedComment.MatchString(y.LineComment) {
		n.child(y, "text").fail("is cut short at a #, which starts a comment", "put quotes around the text, or a space after the # of a comment")
	}
	for _, inner := range y.Content {
		n.cutShort(inner)
	}
}

// prose is text for a model to read, where a # is likelier than a comment.
func (n node) prose() string {
	n.cutShort(n.Node)
	return n.text()
}
