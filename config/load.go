package config

import (
	"cmp"
	"log/slog"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/preface/preface/inject"
)

// loader is the state of one call of Load.
type loader struct {
	flags    Flags
	getenv   func(string) string
	cfg      *Config
	files    fingerprints
	problems []Problem
}

// Load reads the file that f or PREFACE_CONFIG names, if any, and the files
// that it names in turn. Its error is an [*Error].
func Load(f Flags, getenv func(string) string) (*Config, error) {
	l := &loader{flags: f, getenv: getenv, files: fingerprints{}}
	c := &Config{
		Listen:     "127.0.0.1:8484",
		Admin:      DefaultAdmin,
		Data:       l.stateDir(runtime.GOOS),
		AdminToken: Secret(strings.TrimSpace(getenv("PREFACE_ADMIN_TOKEN"))),
		Limits:     inject.Limits{Body: 64 << 20, Depth: 512},
		Drain:      25 * time.Second,
		Log:        Log{Level: slog.LevelInfo, JSON: true, Auto: true},
		Ledger:     Ledger{Expire: 30 * 24 * time.Hour, MaxSize: 1 << 30},
		files:      l.files,
	}
	l.cfg = c

	top := defaultSettings()
	var routes []node
	if path := l.flag("config", f.Config); path.given() {
		root := l.parse(path.Value)
		if len(l.problems) > 0 {
			return nil, newError(l.problems, l.files)
		}
		if root.given() {
			keys := l.serverFields()
			maps.Copy(keys, top.fields())
			keys["memory"] = top.memoryFields(c).read
			keys["routes"] = set(&routes, node.items)
			keys.read(root)
		}
	}
	if n := l.flag("listen", f.Listen); n.given() {
		c.Listen = n.address()
	}
	if n := l.flag("admin", f.Admin); n.given() {
		c.Admin = n.address()
	}
	if n := l.flag("data", f.Data); n.given() {
		c.Data = n.path()
	}
	if n := l.flag("postgres", f.Postgres); n.given() {
		c.Postgres = n.postgres()
	}
	if n := l.flag("redis", f.Redis); n.given() {
		c.Redis = n.redis()
	}
	if n := l.flag("prompt", f.Prompt); n.given() {
		top.template = n
	}
	top.upstream.override = l.flag("upstream", f.Upstream)

	c.Routes = l.routes(routes, top)
	if !f.Offline {
		l.checkServer()
	}
	if len(l.problems) > 0 {
		return nil, newError(l.problems, l.files)
	}
	slices.Sort(c.Warnings)
	c.Warnings = slices.Compact(c.Warnings)
	return c, nil
}

// flag returns a flag's value, or else its variable's, or else the zero node.
func (l *loader) flag(name, value string) node {
	from := "--" + name
	if value == "" {
		from = "PREFACE_" + strings.ToUpper(name)
		value = strings.TrimSpace(l.getenv(from))
	}
	if value == "" {
		return node{}
	}
	return node{Node: &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}, l: l, name: from}
}

// serverFields reads the keys that no route can override.
func (l *loader) serverFields() fields {
	c := l.cfg
	return fields{
		"listen":          set(&c.Listen, node.address),
		"admin":           set(&c.Admin, node.address),
		"data":            set(&c.Data, node.path),
		"postgres":        set(&c.Postgres, node.postgres),
		"redis":           set(&c.Redis, node.redis),
		"allowed_hosts":   set(&c.AllowedHosts, globsOf(node.host)),
		"allowed_origins": set(&c.AllowedOrigins, globsOf(node.origin)),
		"clients":         set(&c.Clients, node.clients),
		"drain":           set(&c.Drain, node.durationOrZero),
		"limits": fields{
			"body":  func(n node) { c.Limits.Body = int(sizeBetween(1<<10, 1<<30)(n)) },
			"depth": set(&c.Limits.Depth, between(8, 10_000)),
		}.read,
		"log": fields{
			"level": func(n node) {
				_ = c.Log.Level.UnmarshalText([]byte(oneOf("debug", "info", "warn", "error")(n))) // slog knows all four
			},
			"format": func(n node) {
				format := oneOf("auto", "json", "text")(n)
				c.Log.JSON, c.Log.Auto = format != "text", format == "auto"
			},
		}.read,
		"ledger": fields{
			"expire":   set(&c.Ledger.Expire, node.duration),
			"max_size": set(&c.Ledger.MaxSize, sizeBetween(1<<20, 1<<40)),
		}.read,
	}
}

func (l *loader) home() string { return cmp.Or(l.getenv("HOME"), l.getenv("USERPROFILE")) }

// stateDir is the default data folder, or "" for a user without a home.
func (l *loader) stateDir(goos string) string {
	switch xdg, local := l.getenv("XDG_STATE_HOME"), l.getenv("LOCALAPPDATA"); {
	case filepath.IsAbs(xdg):
		return filepath.Join(xdg, "preface")
	case goos == "windows" && local != "":
		return filepath.Join(local, "preface")
	case l.home() == "":
		return ""
	case goos == "darwin":
		return filepath.Join(l.home(), "Library", "Application Support", "preface")
	}
	return filepath.Join(l.home(), ".local", "state", "preface")
}
