package eval

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/preface/preface/config"
	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/keeper"
	"github.com/preface/preface/proxy"
)

// private is a proxy that only this process can use, and that stores nothing.
// Each route of each variant is under a path prefix of its own.
type private struct {
	*proxy.Server
	ledger *memory.Ledger
	keeper *keeper.Keeper
	client *client
	// prompted has the prefix of each variant's routes, and bare that of an upstream with no prompt.
	prompted map[*config.Route]string
	bare     map[string]string
}

func (s *Suite) start(ctx context.Context, variants []Variant) (*private, error) {
	token := rand.Text() // the proxy holds the provider's key, and other local users can reach its port
	cfg := &config.Config{Listen: "127.0.0.1:0", Limits: s.cfg.Limits, Clients: []config.Client{{Token: config.Secret(token)}}}
	add := func(r config.Route, bypass []config.Match) string {
		r.Name = strconv.Itoa(len(cfg.Routes))
		r.Match, r.Bypass, r.Canary, r.CanaryWeight = config.Match{Prefix: "/" + r.Name}, bypass, nil, 0
		r.User, r.Conversation = []config.Source{{Header: "X-Preface-User"}}, []config.Source{{Header: "X-Preface-Conversation"}}
		// Nothing is learned, summarised or read from the operator's database.
		r.Memory = config.Memory{Recall: r.Memory.Recall, Budget: r.Memory.Budget, Capture: "off", Deadline: time.Minute}
		cfg.Routes = append(cfg.Routes, &r)
		return r.Match.Prefix
	}
	p := &private{prompted: map[*config.Route]string{}, bare: map[string]string{}, ledger: memory.NewLedger(memory.NewVolatile())}
	var keys []string
	for _, v := range variants {
		for _, name := range slices.Sorted(maps.Keys(v)) {
			r := v[name]
			if p.prompted[r] = add(*r, nil); p.bare[name] == "" {
				p.bare[name] = add(*r, []config.Match{{}})
				keys = append(keys, secretsOf(r.Upstream)...)
			}
		}
	}
	vault := memory.NewVolatileVault()
	var err error
	// It needs no ledger: nothing is deleted, expired or exported.
	if p.keeper, err = keeper.New(vault, nil, cfg, slog.New(slog.DiscardHandler)); err != nil {
		return nil, errors.Join(err, p.ledger.Close())
	}
	p.keeper.Unranked = true
	if err = s.remember(ctx, p.keeper, vault); err == nil {
		p.Server, err = proxy.Start(proxy.Options{Config: cfg, Ledger: p.ledger, Keeper: p.keeper, NoAdmin: true})
	}
	if err != nil {
		return nil, errors.Join(err, p.keeper.Close(), p.ledger.Close())
	}
	p.client = &client{
		http: &http.Client{
			Transport:     &http.Transport{MaxIdleConnsPerHost: s.Concurrency},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		base: "http://" + p.Addr().String(), token: token, keys: keys, timeout: s.Timeout, sleep: s.sleep,
	}
	return p, nil
}

// secretsOf lists what an upstream's error must not bring into a message. A key may also be in a header or the query.
func secretsOf(u *config.Upstream) []string {
	const shortest = 12 // below it, a value is a version or a flag
	var values []string
	for _, value := range u.Headers {
		values = append(values, strings.Fields(string(value))...)
	}
	if u.URL != nil {
		values = slices.Concat(append(slices.Collect(maps.Values(u.URL.Query())), values)...)
	}
	return append(slices.DeleteFunc(values, func(v string) bool { return len(v) < shortest }), string(u.APIKey))
}

// remember gives each case a user of its own.
func (s *Suite) remember(ctx context.Context, k *keeper.Keeper, vault memory.Vault) error {
	for i, c := range s.cases {
		if len(c.Profile)+len(c.Episodes) == 0 {
			continue
		}
		var facts memory.Profile
		for _, f := range c.Profile {
			facts = append(facts, memory.Fact(f))
		}
		var episodes memory.Episodes
		for j, e := range c.Episodes {
			episodes = append(episodes, memory.Episode{ID: strconv.Itoa(j), Text: e.Text, Time: e.Time})
		}
		// The keeper would give an undated episode today's date, and so the case another prompt each day.
		u := memory.User{ID: userID(i)}
		if err := errors.Join(k.SetProfile(ctx, u, facts...), vault.AddEpisodes(ctx, u, memory.AnyEpoch, episodes)); err != nil {
			return fmt.Errorf("case %q: its memory: %w", c.Name, err)
		}
	}
	return nil
}

func (p *private) close() {
	p.client.http.CloseIdleConnections()
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = p.Shutdown(ended) // what is still open was given up
	_, _ = p.keeper.Close(), p.ledger.Close()
}
