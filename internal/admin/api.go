package admin

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/keeper"
)

const (
	usersPath = "/v1/users/"
	// callLimit bounds one call. The port's own limits are for probes, and an import takes longer.
	callLimit = 2 * time.Minute
)

// api serves everything under usersPath.
type api struct{ keeper *keeper.Keeper }

// call is one request to the API.
type call struct {
	w      http.ResponseWriter
	r      *http.Request
	keeper *keeper.Keeper
	user   memory.User
	name   string // a profile key or an episode's id
	query  url.Values
}

// An endpoint answers its call, or returns why not.
type endpoint struct {
	serve  func(call) error
	params []string // besides tenant
}

// endpoints go by what follows the user in the path, and then by method.
var endpoints = map[string]map[string]endpoint{
	"":           {http.MethodGet: {serve: call.export}, http.MethodDelete: {serve: call.forget}},
	"import":     {http.MethodPost: {serve: call.restore}},
	"profile":    {http.MethodGet: {serve: call.profile}},
	"profile/*":  {http.MethodPut: {serve: call.setFact}, http.MethodDelete: {serve: call.deleteFact}},
	"episodes":   {http.MethodPost: {serve: call.addEpisodes}},
	"episodes/*": {http.MethodDelete: {serve: call.deleteEpisode}},
	"recall":     {http.MethodGet: {serve: call.recall, params: []string{"q", "k"}}},
}

func (a api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), callLimit)
	defer cancel()
	conn, deadline := http.NewResponseController(w), time.Now().Add(2*callLimit)
	_, _ = conn.SetReadDeadline(deadline), conn.SetWriteDeadline(deadline) // at worst the port's own stay

	c := call{w: w, r: r.WithContext(ctx), keeper: a.keeper}
	e, err := c.route()
	if err == nil {
		err = e.serve(c)
	}
	if err != nil {
		fail(w, err)
	}
}

// route reads the path as it was sent, so that a name can hold any character.
func (c *call) route() (e endpoint, err error) {
	path := strings.TrimPrefix(cmp.Or(c.r.URL.RawPath, c.r.URL.EscapedPath()), usersPath)
	user, rest, nested := strings.Cut(path, "/")
	pattern, name, named := strings.Cut(rest, "/")
	if named {
		pattern += "/*"
	}
	methods := endpoints[pattern]
	// A script's unset variable must not turn one delete into another.
	if methods == nil || user == "" || nested && rest == "" || named && name == "" {
		return e, &Error{http.StatusNotFound, "no_such_path", "the API has no such path; write a slash in a user's id as %2F"}
	}
	if e = methods[c.r.Method]; e.serve == nil {
		allowed := strings.Join(slices.Sorted(maps.Keys(methods)), ", ")
		c.w.Header().Set("Allow", allowed)
		return e, &Error{http.StatusMethodNotAllowed, "method_not_allowed", "this path takes " + allowed}
	}
	if c.query, err = url.ParseQuery(c.r.URL.RawQuery); err != nil {
		return e, badRequest("the query string is not percent-encoded")
	}
	known := append([]string{"tenant"}, e.params...)
	for param, values := range c.query {
		if !slices.Contains(known, param) || len(values) > 1 { // a misspelt tenant would be another user
			return e, badRequest("the query string may hold only %s, each once", strings.Join(known, ", "))
		}
	}
	c.user.Tenant = c.query.Get("tenant")
	c.user.ID, _ = url.PathUnescape(user) // the server has refused a bad escape
	c.name, _ = url.PathUnescape(name)
	return e, nil
}
