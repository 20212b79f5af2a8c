package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/preface/preface/internal/admin"
	"github.com/preface/preface/memory"
)

// memoryCmd is a client of the admin API. Its commands get its flags as a second argument.
type memoryCmd struct {
	adminFlags
	Tenant string `placeholder:"NAME" help:"The user's tenant, as the config's clients name it."`

	Profile struct {
		Get    profileGetCmd    `cmd:"" help:"Print a user's profile, or one value."`
		Set    profileSetCmd    `cmd:"" help:"Set one key."`
		Delete profileDeleteCmd `cmd:"" help:"Delete one key, and its copies in conversations."`
	} `cmd:"" help:"Read or change a user's profile."`
	Add    addCmd    `cmd:"" help:"Add an episode, and print its id."`
	Recall recallCmd `cmd:"" help:"Print the episodes that bear on a message."`
	Delete deleteCmd `cmd:"" help:"Delete one episode, and its copies in conversations."`
	Export exportCmd `cmd:"" help:"Print everything that is held on a user, as JSON."`
	Import importCmd `cmd:"" help:"Read exports, or JSON Lines of episodes."`
	Forget forgetCmd `cmd:"" help:"Delete everything that is held on a user."`
}

func (m *memoryCmd) client() (*adminClient, error) {
	base, err := m.base()
	return newAdminClient(base, 5*time.Minute), err
}

// userTarget is the URL of what the names lead to, under u.
func userTarget(u memory.User, query url.Values, names ...string) string {
	path := "/v1/users/" + url.PathEscape(u.ID)
	for _, name := range names {
		path += "/" + url.PathEscape(name)
	}
	if u.Tenant != "" {
		query.Set("tenant", u.Tenant)
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// userArg is the first argument of most commands.
type userArg struct {
	User string `arg:"" help:"The user's id."`
}

func (a userArg) call(m *memoryCmd, method string, query url.Values, body any, names ...string) ([]byte, error) {
	if a.User == "" || slices.Contains(names, "") {
		return nil, errors.New("an argument is empty")
	}
	client, err := m.client()
	if err != nil {
		return nil, err
	}
	return client.call(method, userTarget(memory.User{Tenant: m.Tenant, ID: a.User}, query, names...), body)
}

func printJSON(w io.Writer, reply []byte) error {
	var indented bytes.Buffer
	if err := json.Indent(&indented, reply, "", "  "); err != nil {
		return err
	}
	_, err := indented.WriteTo(w)
	return err
}

type profileGetCmd struct {
	userArg
	Key  string `arg:"" optional:"" help:"Print this key's value alone."`
	JSON bool   `help:"Print the whole profile as JSON."`
}

func (p *profileGetCmd) Run(c *console, m *memoryCmd) error {
	reply, err := p.call(m, http.MethodGet, url.Values{}, nil, "profile")
	if err != nil {
		return err
	}
	var got admin.Profile
	if err := json.Unmarshal(reply, &got); err != nil {
		return err
	}
	switch value, found := got.Profile[p.Key]; {
	case p.JSON:
		err = printJSON(c.stdout, reply)
	case found:
		_, err = fmt.Fprintln(c.stdout, value)
	case p.Key != "":
		err = errors.New("the user's profile has no such key")
	case len(got.Profile) == 0:
		c.warn("the user has no profile")
	default:
		_, err = fmt.Fprintln(c.stdout, got.Profile.Profile().Lines())
	}
	return err
}

type profileSetCmd struct {
	userArg
	Key   string `arg:"" help:"The key, such as name."`
	Value string `arg:"" help:"Its value."`
}

func (p *profileSetCmd) Run(m *memoryCmd) error {
	_, err := p.call(m, http.MethodPut, url.Values{}, admin.Value{Value: p.Value}, "profile", p.Key)
	return err
}

type profileDeleteCmd struct {
	userArg
	Key string `arg:"" help:"The key."`
}

func (p *profileDeleteCmd) Run(m *memoryCmd) error {
	_, err := p.call(m, http.MethodDelete, url.Values{}, nil, "profile", p.Key)
	return err
}

type addCmd struct {
	userArg
	Text         string    `arg:"" help:"What was said or done."`
	ID           string    `help:"The episode's id; one that exists is replaced (default: a hash of the rest)."`
	Time         time.Time `help:"When, as RFC 3339 (default: now)."`
	Conversation string    `help:"The conversation that it is from."`
	Speaker      string    `help:"Who said it."`
}

func (a *addCmd) Run(c *console, m *memoryCmd) error {
	e := memory.Episode{ID: a.ID, Text: a.Text, Time: a.Time, Conversation: a.Conversation, Speaker: a.Speaker}
	reply, err := a.call(m, http.MethodPost, url.Values{}, admin.Episodes{Episodes: []memory.Episode{e}}, "episodes")
	if err != nil {
		return err
	}
	var added admin.Added
	if err := json.Unmarshal(reply, &added); err != nil {
		return err
	}
	_, err = fmt.Fprintln(c.stdout, strings.Join(added.IDs, "\n"))
	return err
}

type recallCmd struct {
	userArg
	Message []string `arg:"" help:"What the user might write."`
	Limit   int      `short:"k" default:"10" help:"The most episodes to print."`
	JSON    bool     `help:"Print JSON, with scores."`
}

func (r *recallCmd) Run(c *console, m *memoryCmd) error {
	reply, err := r.call(m, http.MethodGet, url.Values{"q": {strings.Join(r.Message, " ")}, "k": {strconv.Itoa(r.Limit)}}, nil, "recall")
	if err != nil {
		return err
	}
	if r.JSON {
		return printJSON(c.stdout, reply)
	}
	var recalled admin.Recalled
	if err := json.Unmarshal(reply, &recalled); err != nil {
		return err
	}
	if len(recalled.Episodes) == 0 {
		c.warn("no episode bears on that")
		return nil
	}
	shown := make(memory.Episodes, len(recalled.Episodes))
	for i, hit := range recalled.Episodes {
		shown[i] = memory.Episode{Text: "[" + hit.ID + "] " + hit.Text, Time: hit.Time}
	}
	_, err = fmt.Fprintln(c.stdout, shown.Lines())
	return err
}

type deleteCmd struct {
	userArg
	ID string `arg:"" help:"The episode's id, as add, recall and export print it."`
}

func (d *deleteCmd) Run(m *memoryCmd) error {
	_, err := d.call(m, http.MethodDelete, url.Values{}, nil, "episodes", d.ID)
	return err
}

type exportCmd struct{ userArg }

func (e *exportCmd) Run(c *console, m *memoryCmd) error {
	reply, err := e.call(m, http.MethodGet, url.Values{}, nil)
	if err != nil {
		return err
	}
	return printJSON(c.stdout, reply)
}

type forgetCmd struct{ userArg }

func (f *forgetCmd) Run(m *memoryCmd) error {
	_, err := f.call(m, http.MethodDelete, url.Values{}, nil)
	return err
}
