package inject

import (
	"fmt"
	"strings"

	"github.com/gobwas/glob"
)

// Globs is a set of patterns with *, ?, [a-z] and {a,b}. The zero value matches nothing.
type Globs struct {
	patterns []*glob.Pattern
	source   string
}

// NewGlobs compiles patterns.
func NewGlobs(patterns []string) (Globs, error) {
	g := Globs{source: strings.Join(patterns, "\n")}
	for _, p := range patterns {
		compiled, err := glob.Compile(p)
		if err != nil {
			return Globs{}, fmt.Errorf("pattern %q: %w", p, err)
		}
		g.patterns = append(g.patterns, compiled)
	}
	return g, nil
}

// Match reports whether any pattern matches the whole of s.
func (g Globs) Match(s string) bool {
	for _, p := range g.patterns {
		if p.Match(s) {
			return true
		}
	}
	return false
}

// Empty reports whether there are no patterns.
func (g Globs) Empty() bool { return len(g.patterns) == 0 }
