// Package config turns a YAML file, flags and the environment into one
// validated value.
//
// A [Config] is built whole by [Load] and never changes afterwards, so any
// number of requests may read it at once. [Watch] builds the next one when a
// file changes. Flags beat the environment, which beats the file.
package config

import (
	"crypto/x509"
	"log/slog"
	"net/url"
	"time"

	"github.com/preface/preface/inject"
)

// DefaultRoute names the route made from the file's top level.
const DefaultRoute = "default"

// Config is everything that the proxy needs to know.
type Config struct {
	Listen, Admin string // host:port
	Data          string // the folder of the embedded stores
	AdminToken    Secret

	// Postgres and Redis are the URLs of shared stores, or "".
	Postgres, Redis Secret
	Retention       time.Duration // the age at which episodes are deleted; 0 is never
	Embeddings      *Embeddings   // nil: recall goes by words alone

	// AllowedHosts and AllowedOrigins are in lower case. They add to what
	// loopback allows.
	AllowedHosts, AllowedOrigins inject.Globs

	Clients []Client
	Limits  inject.Limits
	Drain   time.Duration // how long a shutdown waits for open requests
	Log     Log
	Ledger  Ledger

	// Routes holds the file's routes in order, then the top level as
	// DefaultRoute, which matches everything.
	Routes []*Route

	// Warnings tell the operator of settings that are not in effect.
	Warnings []string

	files fingerprints // every file that was read
	keyAt *Problem     // where a provider key is first held, if anywhere
}

// Client is an API key that callers may send, and whose it is.
type Client struct {
	Token  Secret
	Tenant string
}

// Log says what to log, and how.
type Log struct {
	Level slog.Level
	JSON  bool
	// Auto means that no format was chosen: text on a terminal, else JSON.
	Auto bool
}

// Ledger bounds the stored conversations.
type Ledger struct {
	Expire  time.Duration // since an entry's last use
	MaxSize int64         // bytes on disk
}

// Route is what to do with the requests that Match selects.
type Route struct {
	Name   string
	Match  Match
	Bypass []Match // any one of these relays the request untouched

	// Upstream is nil on the default route if only other routes have one, and
	// on every route of a config loaded with Flags.Offline.
	Upstream *Upstream
	OwnURL   bool // Upstream's URL is the route's own, not the top level's
	Policy   inject.Policy
	Memory   Memory

	// Canary, unless nil, takes the place of Policy.Prompt in a share of new
	// conversations: CanaryWeight, from 0 to 1.
	Canary       *inject.Prompt
	CanaryWeight float64

	// User and Conversation are tried in order.
	User, Conversation []Source

	timeouts Timeouts // known even without an upstream
}

// Source is where a request carries an identity. Exactly one field is set.
type Source struct {
	Header string
	Body   string // a dotted path, such as metadata.user_id
}

// Match holds when all its parts do. An empty part matches anything.
type Match struct {
	Prefix             string // with a leading slash and no trailing one
	API, Model, System inject.Globs
	Header             map[string]inject.Globs // by canonical name
}

// Upstream is a provider.
type Upstream struct {
	Echo     bool     // the built-in model; URL is nil
	URL      *url.URL // may hold credentials: keep it out of logs
	APIKey   Secret   // "" passes the client's key through
	Headers  map[string]Secret
	RootCAs  *x509.CertPool // nil: the system's
	Timeouts Timeouts
}

// Timeouts bound silence, never the length of a reply.
type Timeouts struct {
	Connect   time.Duration
	FirstByte time.Duration // from the request to the reply's headers
	Idle      time.Duration // between two reads of the reply
}

// Secret is a string that prints, logs and marshals masked. Convert it to a
// string to use it.
type Secret string

const masked = "<secret>"

func (s Secret) String() string {
	if s == "" {
		return ""
	}
	return masked
}

// GoString masks the %#v verb.
func (s Secret) GoString() string { return s.String() }

// MarshalText masks JSON, YAML and slog output.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Flags holds what the command line says; "" means unset, and [Load] then
// tries the variable PREFACE_<NAME>.
type Flags struct {
	Config, Upstream, Prompt, Listen, Admin, Data, Postgres, Redis string

	// Offline is for commands that send nothing: they need no upstream, key
	// variables or CA file.
	Offline bool

	// OptionalUpstream lets any route have none, for a caller that supplies
	// them with [Route.To].
	OptionalUpstream bool
}
