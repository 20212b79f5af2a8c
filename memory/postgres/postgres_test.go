package postgres

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"go.uber.org/goleak"

	"github.com/preface/preface/internal/services"
	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var ada = memory.User{ID: "ada"}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, url string, o Options) *Store {
	t.Helper()
	s, err := Open(t.Context(), url, o)
	check(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func openVault(t *testing.T, url string) *Vault {
	t.Helper()
	v, err := OpenVault(t.Context(), url, Options{})
	check(t, err)
	t.Cleanup(func() { v.Close() })
	return v
}

func execute(t *testing.T, url, statement string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	check(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), statement)
	check(t, err)
}

// The tests share a server, which is slow to start.
func TestOnARealServer(t *testing.T) {
	server := services.Postgres(t)
	t.Run("StoreKeepsTheContract", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) memory.Store { return open(t, server.Database(), Options{}) })
	})
	t.Run("VaultKeepsTheContract", func(t *testing.T) {
		server.NeedVectors(t)
		storetest.RunVault(t, func(t *testing.T) memory.Vault { return openVault(t, server.Database()) })
	})
	for name, test := range map[string]func(*testing.T, *services.Server){
		"RecordsExpireAndAreSwept":         recordsExpireAndAreSwept,
		"ReplicasMayStartTogether":         replicasMayStartTogether,
		"ANewerSchemaIsRefused":            aNewerSchemaIsRefused,
		"OnlyVectorsNeedTheExtension":      onlyVectorsNeedTheExtension,
		"NoTableHoldsAForgottenUsersWords": noTableHoldsAForgottenUsersWords,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

func recordsExpireAndAreSwept(t *testing.T, server *services.Server) {
	url := server.Database()
	s := open(t, url, Options{Expire: time.Hour})
	storetest.Expiry(t, s)
	check(t, s.PutVersion(t.Context(), "live", nil))
	execute(t, url, `
		INSERT INTO preface_records SELECT int4send(n), NULL, 0, '' FROM generate_series(0, 5000) n;
		INSERT INTO preface_versions VALUES ('expired', 0, '')`)
	check(t, s.sweep(t.Context()))
	var records, versions int
	check(t, s.pool.QueryRow(t.Context(), `SELECT (SELECT count(*) FROM preface_records), (SELECT count(*) FROM preface_versions)`).Scan(&records, &versions))
	if records != 2 || versions != 1 {
		t.Errorf("%d records and %d versions are left, want 2 and 1", records, versions)
	}
}

func replicasMayStartTogether(t *testing.T, server *services.Server) {
	server.NeedVectors(t)
	url := server.Database()
	var wg sync.WaitGroup
	for range 6 {
		wg.Go(func() {
			v, err := OpenVault(t.Context(), url, Options{})
			if err == nil {
				_, err = v.Unembedded(t.Context(), "m", 1)
				v.Close()
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	storetest.Count(t, open(t, url, Options{}), open(t, url, Options{}))
}

func aNewerSchemaIsRefused(t *testing.T, server *services.Server) {
	url := server.Database()
	open(t, url, Options{})
	execute(t, url, `UPDATE preface_schema SET version = 99`)
	if _, err := OpenVault(t.Context(), url, Options{}); err == nil || !strings.Contains(err.Error(), "newer release") {
		t.Errorf("got %v", err)
	}
}

func onlyVectorsNeedTheExtension(t *testing.T, server *services.Server) {
	url := server.Database()
	execute(t, url, fmt.Sprintf(`CREATE ROLE plain LOGIN PASSWORD '%s'; GRANT CREATE ON SCHEMA public TO plain`, services.Password))
	v, ctx := openVault(t, strings.Replace(url, "//preface:", "//plain:", 1)), t.Context()
	check(t, v.AddEpisodes(ctx, ada, 0, []memory.Episode{{ID: "a"}}))
	_, unembedded := v.Unembedded(ctx, "m", 1)
	_, nearest := v.Nearest(ctx, ada, "m", []float32{1}, 1)
	for _, err := range []error{unembedded, nearest, v.SetVectors(ctx, "m", nil, nil)} {
		if !errors.Is(err, memory.ErrNoVectors) || !strings.Contains(err.Error(), "CREATE EXTENSION vector") {
			t.Errorf("got %v, want ErrNoVectors and the cure", err)
		}
	}
	check(t, v.AddEpisodes(ctx, ada, 0, []memory.Episode{{ID: "a", Text: "replaced"}}))

	server.NeedVectors(t)
	execute(t, url, `CREATE EXTENSION vector`)
	if pending, err := v.Unembedded(ctx, "m", 9); err != nil || len(pending) != 1 {
		t.Errorf("with the extension, got %v, %v", pending, err)
	}
}

func noTableHoldsAForgottenUsersWords(t *testing.T, server *services.Server) {
	url := server.Database()
	const secret = "secret"
	s, v, ctx := open(t, url, Options{}), openVault(t, url), t.Context()
	u := memory.User{Tenant: secret, ID: secret}
	e := memory.Episode{ID: secret, Text: secret, Conversation: secret, Speaker: secret}
	for n := range 2 { // ANALYZE keeps values that repeat
		e.ID += "2"
		check(t, errors.Join(v.SetProfile(ctx, u, 0, e.ID, secret), v.AddEpisodes(ctx, u, 0, []memory.Episode{e}),
			s.Put(ctx, memory.Record{Key: storetest.Key(n), Owner: u.Owner(), Data: []byte(secret)})))
	}
	execute(t, url, `ANALYZE`)
	holders := func() []string {
		tables, err := query(ctx, v.db, pgx.RowTo[string], `SELECT tablename::text FROM pg_tables WHERE schemaname = 'public' UNION SELECT 'pg_stats'`)
		check(t, err)
		var found []string
		for _, table := range tables {
			names, err := query(ctx, v.db, pgx.RowTo[string], fmt.Sprintf(`SELECT '%s' FROM %[1]s t WHERE t::text LIKE '%%%x%%' LIMIT 1`, table, secret))
			check(t, err)
			found = append(found, names...)
		}
		return found
	}
	if found := holders(); len(found) != 4 {
		t.Fatalf("at first the words are in %v, want four tables", found)
	}
	check(t, errors.Join(v.Forget(ctx, u), s.Scrub(ctx, u.Owner(), func(memory.Record) []byte { return nil })))
	if err := v.SetProfile(ctx, u, 0, secret, secret); !errors.Is(err, memory.ErrStale) {
		t.Errorf("a late write gave %v", err)
	}
	if found := holders(); len(found) > 0 {
		t.Errorf("the words are still in %v", found)
	}
}
