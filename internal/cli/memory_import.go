package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/preface/preface/config"
	"github.com/preface/preface/internal/admin"
	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/keeper"
)

const (
	maxImport = 1 << 30
	// A batch is one transaction, so it is kept short beside the proxy's own writes.
	batchEpisodes = 1000
	batchBytes    = 4 << 20
)

type importCmd struct {
	File string `arg:"" help:"What export printed, or JSON Lines of {user, text, id, time, conversation, speaker, tenant}; - reads standard input."`
	User string `placeholder:"ID" help:"Import as this user, whoever the file names."`
}

// Run checks the whole file before it sends any of it.
func (i *importCmd) Run(c *console, m *memoryCmd) error {
	client, err := m.client()
	if err != nil {
		return err
	}
	text, err := i.read(c)
	if err != nil {
		return err
	}
	users, err := readImport(text, i.User != "")
	if err != nil {
		return fmt.Errorf("%s: %w", i.File, err)
	}
	p := &progress{console: c, shown: time.Now()}
	for _, x := range users {
		if i.User != "" && x.User != users[0].User || m.Tenant != "" && x.Tenant != users[0].Tenant {
			return fmt.Errorf("%s names several users or tenants, which --user or --tenant would merge\n  hint: leave the flag out", i.File)
		}
		p.total += len(x.Episodes)
	}
	for _, x := range users {
		u := memory.User{Tenant: cmp.Or(m.Tenant, x.Tenant), ID: cmp.Or(i.User, x.User)}
		if err := sendImport(client, u, *x, p); err != nil {
			if p.done > 0 {
				c.warn("%s episodes are stored; importing the file again stores nothing twice", p)
			}
			return err
		}
	}
	c.warn("imported %s for %s", english.Plural(p.total, "episode", ""), english.Plural(len(users), "user", ""))
	return nil
}

func (i *importCmd) read(c *console) ([]byte, error) {
	file := c.stdin
	if i.File != "-" {
		f, err := os.Open(i.File)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		file = f
	}
	data, err := io.ReadAll(io.LimitReader(file, maxImport+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxImport {
		return nil, fmt.Errorf("%s is larger than %s\n  hint: split it by lines", i.File, humanize.IBytes(maxImport))
	}
	if data, err = config.Text(data); err != nil {
		return nil, fmt.Errorf("%s: %w", i.File, err)
	}
	return data, nil
}

// importRecord is an export or one episode: they differ in all but whose they are.
type importRecord struct {
	keeper.Export
	memory.Episode
}

// readImport gathers a series of JSON objects by user, in the file's order.
func readImport(text []byte, userGiven bool) (users []*keeper.Export, err error) {
	byUser := map[memory.User]*keeper.Export{}
	text = bytes.ReplaceAll(text, []byte("\n\uFEFF"), []byte("\n")) // files that were joined keep a mark each
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		rest := bytes.TrimLeft(text[decoder.InputOffset():], " \t\r\n")
		if len(rest) == 0 {
			break
		}
		r, err := nextRecord(decoder, userGiven)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(text[:len(text)-len(rest)], []byte("\n")), err)
		}
		u := memory.User{Tenant: r.Tenant, ID: r.User}
		x := byUser[u]
		if x == nil {
			x = &keeper.Export{User: u.ID, Tenant: u.Tenant, Profile: keeper.Facts{}}
			byUser[u], users = x, append(users, x)
		}
		maps.Copy(x.Profile, r.Profile)
		x.Episodes = append(x.Episodes, r.Episodes...)
		if r.Ledger != nil {
			x.Ledger = r.Ledger
		}
	}
	if users == nil {
		return nil, errors.New("it holds nothing to import")
	}
	return users, nil
}

func nextRecord(decoder *json.Decoder, userGiven bool) (keeper.Export, error) {
	var raw json.RawMessage
	if err := decoder.Decode(&raw); err != nil {
		return keeper.Export{}, errors.New("the JSON that starts here is broken or cut short")
	}
	if raw[0] == '[' {
		return keeper.Export{}, errors.New("it is an array\n  hint: put one object on each line, as jq -c '.[]' does")
	}
	r, err := admin.Decode[importRecord](raw)
	if err != nil {
		return r.Export, err
	}
	if r.User == "" && !userGiven {
		return r.Export, errors.New("it has no \"user\"\n  hint: add one, or pass --user")
	}
	if r.Episode != (memory.Episode{}) || r.Profile == nil && r.Episodes == nil {
		r.Episodes = append(r.Episodes, r.Episode)
	}
	return r.Export, r.Check()
}

// sendImport sends the profile, the episodes and the conversations, in calls of a bounded size.
func sendImport(client *adminClient, u memory.User, x keeper.Export, p *progress) error {
	var entries []json.RawMessage
	if x.Ledger != nil {
		if err := json.Unmarshal(x.Ledger, &entries); err != nil {
			return err
		}
	}
	for part := x; ; part.Profile = nil {
		part.Episodes, x.Episodes = cutBatch(x.Episodes, func(e memory.Episode) int { return len(e.Text) })
		var some []json.RawMessage
		some, entries = cutBatch(entries, func(e json.RawMessage) int { return len(e) })
		var err error
		if part.Ledger, err = json.Marshal(some); err != nil {
			return err
		}
		if _, err := client.call(http.MethodPost, userTarget(u, url.Values{}, "import"), part); err != nil {
			return err
		}
		if p.add(len(part.Episodes)); len(x.Episodes)+len(entries) == 0 {
			return nil
		}
	}
}

// cutBatch parts the items that go in one call from the rest.
func cutBatch[T any](items []T, size func(T) int) (batch, rest []T) {
	n := 0
	for total := 0; n < len(items) && n < batchEpisodes && total < batchBytes; n++ {
		total += size(items[n])
	}
	return items[:n], items[n:]
}

// progress reports an import's episodes at each tenth, and every few seconds between.
type progress struct {
	console     *console
	done, total int
	shown       time.Time
}

func (p *progress) add(n int) {
	before := p.done
	p.done += n
	if p.total > batchEpisodes && p.done < p.total && (p.done*10/p.total > before*10/p.total || time.Since(p.shown) > 2*time.Second) {
		p.console.warn("%s episodes (%d%%)", p, p.done*100/p.total)
		p.shown = time.Now()
	}
}

func (p *progress) String() string {
	return humanize.Comma(int64(p.done)) + " of " + humanize.Comma(int64(p.total))
}
