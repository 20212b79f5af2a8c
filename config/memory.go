package config

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// MaxRecall is the most episodes that one turn or one search may ask for.
const MaxRecall = 100

// Memory is what a route remembers of its users, and how much of it is shown.
type Memory struct {
	Recall  int    // episodes for each user turn
	Budget  int    // characters of profile and episodes in one system prompt or note
	Capture string // "off", "explicit" or "all"

	// ProfileQuery is SQL whose $1 is the user, or "". It runs on the
	// PostgreSQL server that ProfileDatabase is the URL of.
	ProfileQuery    string
	ProfileDatabase Secret

	Extract  string // the model that learns preferences; "" is off
	Summary  Summary
	Deadline time.Duration // the longest that a request waits for the stores
}

// Summary says when older turns give way to a summary.
type Summary struct {
	Model     string // "" is off
	KeepTurns int
}

// Embeddings is an endpoint that speaks OpenAI's embeddings API.
type Embeddings struct {
	URL    *url.URL // of the endpoint itself; may hold credentials
	Model  string
	APIKey Secret
}

// memorySettings are the parts of memory that are settled once all is read.
type memorySettings struct{ query, database node }

// memoryFields reads the keys under memory. Only the top level passes its config.
func (s *settings) memoryFields(top *Config) fields {
	m := &s.route.Memory
	topOnly := func(n node) {
		n.fail("cannot differ by route", "move it to the top level: a user's episodes are shared by all routes")
	}
	keys := fields{
		"recall":        set(&m.Recall, between(0, MaxRecall)),
		"budget":        set(&m.Budget, between(0, 1_000_000)),
		"capture":       set(&m.Capture, oneOf("off", "explicit", "all")),
		"deadline":      set(&m.Deadline, node.duration),
		"profile_query": s.readProfileQuery,
		"extract":       withModel(&m.Extract, fields{}),
		"summary":       withModel(&m.Summary.Model, fields{"keep_turns": set(&m.Summary.KeepTurns, between(1, 10_000))}),
		"retention":     topOnly,
		"embeddings":    topOnly,
	}
	if top != nil {
		keys["retention"], keys["embeddings"] = set(&top.Retention, node.retention), set(&top.Embeddings, node.embeddings)
	}
	return keys
}

// off reports whether n turns a feature off, as a route may need to.
func (n node) off() bool {
	return n.null() || strings.EqualFold(n.Value, "off") || strings.EqualFold(n.Value, "false")
}

// withModel reads a feature that naming a model turns on, and its other keys.
func withModel(model *string, keys fields) func(node) {
	keys["model"] = set(model, node.word)
	return func(n node) {
		switch before := len(n.l.problems); {
		case n.off():
			*model = ""
		case n.Value != "":
			n.mustBe("a mapping", "write {model: NAME}, or off")
		default:
			if keys.read(n); *model == "" && len(n.l.problems) == before {
				n.fail("has no model", "name one that this route's upstream serves")
			}
		}
	}
}

// retention refuses 6m: read as minutes, a slip for months would delete everything.
func (n node) retention() time.Duration {
	if n.off() {
		return 0
	}
	if bareMinutes.MatchString(strings.TrimSpace(n.Value)) {
		n.fail("could mean minutes or months", "write months as days, such as 180d, and minutes with seconds, such as 6m0s")
		return 0
	}
	return n.duration()
}

var (
	bareMinutes    = regexp.MustCompile(`^[\d.]+m$`)
	versionSegment = regexp.MustCompile(`/v\d`)
)

func (n node) embeddings() *Embeddings {
	if n.off() {
		return nil
	}
	e, before := &Embeddings{}, len(n.l.problems)
	fields{
		"url":         set(&e.URL, node.embeddingsURL),
		"model":       set(&e.Model, node.word),
		"api_key_env": set(&e.APIKey, node.secret),
	}.read(n)
	if len(n.l.problems) == before && (e.URL == nil || e.Model == "") {
		n.fail("needs both url and model", `write {url: "https://api.openai.com/v1", model: text-embedding-3-small}`)
	}
	return e
}

// embeddingsURL completes a base URL as an upstream's is completed.
func (n node) embeddingsURL() *url.URL {
	s := n.literal()
	if s == "" {
		return nil
	}
	u, err := ParseURL(s)
	if err != nil {
		n.fail(err.Error(), "give the base URL that an SDK would take, such as https://api.openai.com/v1")
		return nil
	}
	switch u.Path = "/" + strings.Trim(u.Path, "/"); {
	case strings.HasSuffix(u.Path, "/embeddings"):
		return u
	case versionSegment.MatchString(u.Path):
		return u.JoinPath("embeddings")
	}
	return u.JoinPath("v1", "embeddings")
}

func (s *settings) readProfileQuery(n node) {
	s.memory = memorySettings{}
	switch before := len(n.l.problems); {
	case n.off():
	case n.Value != "":
		s.memory.query = n
	default:
		fields{"query": keep(&s.memory.query), "url_env": keep(&s.memory.database)}.read(n)
		if !s.memory.query.given() && len(n.l.problems) == before {
			n.fail("has no query", profileQueryHint)
		}
	}
}

const profileQueryHint = "write a query such as: select name, plan from customers where id = $1"

// In quotes, '$1' would be plain text.
var (
	userParameter   = regexp.MustCompile(`(^|[^'"$\w])\$1\b`)
	tenantParameter = regexp.MustCompile(`(^|[^'"$\w])\$2\b`)
)

// QueryTakesTenant reports whether ProfileQuery has a second parameter, the tenant.
func (m *Memory) QueryTakesTenant() bool { return tenantParameter.MatchString(m.ProfileQuery) }

// profileQuery returns the query and the URL of its database.
func (l *loader) profileQuery(s memorySettings) (query string, database Secret) {
	if !s.query.given() {
		return "", ""
	}
	if query = s.query.word(); query != "" && !userParameter.MatchString(query) {
		s.query.fail("does not use $1, which is the user, so every user would get the same profile", profileQueryHint)
	}
	clients := l.cfg.Clients
	if slices.ContainsFunc(clients, func(c Client) bool { return c.Tenant != clients[0].Tenant }) && !tenantParameter.MatchString(query) {
		s.query.fail("does not use $2, which is the tenant, so one tenant could read the profiles of another's users",
			"add a condition such as: and tenant = $2; if all tenants share their users, add: and $2::text is not null")
	}
	switch {
	case s.database.given():
		if database = s.database.secret(); database != "" && !postgresURL.MatchString(string(database)) {
			s.database.fail("names a variable that holds no PostgreSQL URL", postgresHint)
		}
	case l.cfg.Postgres == "" && !l.flags.Offline:
		s.query.fail("has no database", "pass --postgres, or write {query: ..., url_env: NAME} with a variable that holds the database's URL")
	default:
		database = l.cfg.Postgres
	}
	return query, database
}

// The drivers read the rest of these URLs.
var (
	postgresURL = regexp.MustCompile(`^(postgres(ql)?://|[a-z_]+ *=)`)
	redisURL    = regexp.MustCompile(`^(rediss?|unix)://`)
)

const postgresHint = "write it as postgres://user:password@host:5432/database"

func (n node) postgres() Secret { return n.storeURL(postgresURL, "PREFACE_POSTGRES", postgresHint) }

func (n node) redis() Secret {
	return n.storeURL(redisURL, "PREFACE_REDIS", "write it as redis://host:6379/0, or rediss:// for TLS")
}

func (n node) storeURL(form *regexp.Regexp, variable, hint string) Secret {
	s := n.word()
	switch {
	case s == "":
	case n.file != "" && strings.Contains(s, "${"):
		n.fail("holds ${...}, which is not expanded", "put the whole URL in "+variable)
	case !form.MatchString(s):
		n.fail("is not a URL of that kind", hint)
	}
	return Secret(s)
}
