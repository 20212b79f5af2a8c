package config

import (
	"path"
	"slices"
	"strings"

	"github.com/preface/preface/inject"
)

// match reads a route's or a bypass's conditions. None may be empty: that
// would match every request, and as a bypass turn the prompt off.
func (n node) match() (m Match) {
	fields{
		"prefix": set(&m.Prefix, node.prefix),
		"api":    set(&m.API, condition(node.api)),
		"model":  set(&m.Model, condition(node.pattern)),
		"system": set(&m.System, condition(node.pattern)),
		"header": func(n node) {
			n.needCondition("name a header and a glob, as in {X-Task: title}")
			m.Header = map[string]inject.Globs{}
			n.headers(func(name string, value node) { m.Header[name] = condition(node.pattern)(value) })
		},
	}.read(n)
	n.needCondition("give at least one of prefix, api, model, header, system")
	return m
}

func (n node) needCondition(hint string) {
	if len(n.entries()) == 0 && (n.null() || n.ShortTag() == "!!map") {
		n.fail("is empty, so it would match every request", hint)
	}
}

func condition(read func(node) string) func(node) inject.Globs {
	return func(n node) inject.Globs {
		if len(n.items()) == 0 {
			n.fail("is empty, so it would match every request", `give a glob or a list of them; "?*" matches any value`)
		}
		return globsOf(read)(n)
	}
}

func (n node) prefix() string {
	return parsed(n, "use a plain path such as /claude; a prefix is not a glob", func(s string) (string, bool) {
		prefix := "/" + strings.Trim(s, "/")
		return prefix, prefix != "/" && prefix == path.Clean(prefix) && !strings.ContainsAny(prefix, "*?#[{% \t\n")
	})
}

func (n node) api() string {
	var names []string
	for _, api := range inject.APIs {
		names = append(names, api.Name)
	}
	return parsed(n, "the APIs are "+strings.Join(names, ", "), func(s string) (string, bool) {
		s = strings.ToLower(s)
		globs, err := inject.NewGlobs([]string{s})
		return s, err == nil && slices.ContainsFunc(names, globs.Match)
	})
}
