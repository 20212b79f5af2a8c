package keeper

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/preface/preface/internal/services"
	"github.com/preface/preface/memory"
)

func TestAProfileQueryReadsTheOperatorsTablesAndNothingMore(t *testing.T) {
	server := services.Postgres(t)
	db, err := pgx.Connect(t.Context(), server.URL)
	check(t, err)
	defer db.Close(t.Context())
	_, err = db.Exec(t.Context(), `
		create table people (id int, login text, tenant text, name text, vip bool, since date, nickname text);
		insert into people values (7, 'sam', '', 'Sam', true, '2024-02-01', null), (8, 'sam', 'b', 'Samira', false, null, '');
		create table prefs (login text, key text, value text);
		insert into prefs values ('sam', 'units', 'metric'), ('sam', 'city', '杭州')`)
	check(t, err)

	open := func(query string) rig {
		return start(t, "postgres: "+strconv.Quote(server.URL)+"\nmemory: {profile_query: "+strconv.Quote(query)+"}")
	}
	r := open("select name, vip, since, nickname from people where login = $1 and tenant = $2;")
	check(t, r.SetProfile(t.Context(), sam, memory.Fact{Key: "name", Value: "Stored"}, memory.Fact{Key: "diet", Value: "vegan"}))
	equal(t, "one row", r.look(sam, "").Profile.Lines(), "- name: Sam\n- vip: true\n- since: 2024-02-01\n- diet: vegan")
	equal(t, "another tenant", r.look(memory.User{Tenant: "b", ID: "sam"}, "").Profile.Lines(), "- name: Samira\n- vip: false")
	equal(t, "a name with quotes", r.look(memory.User{ID: "o'brien' or '1'='1"}, "").Profile, nil)
	equal(t, "pairs", open("select key, value from prefs where login = $1").look(sam, "").Profile.Lines(), "- city: 杭州\n- units: metric")

	r = open("select name from people where id = $1")
	equal(t, "a name for a number", r.look(sam, "").Profile, nil)
	equal(t, "a number", r.look(memory.User{ID: "7"}, "").Profile.Lines(), "- name: Sam")

	for query, want := range map[string]string{
		"delete from prefs where login = $1 returning key, value":                           "read-only",
		"select 1 where $1 = ''; commit; delete from prefs":                                 "multiple commands",
		"select name from people where login = $1":                                          "several rows",
		"select name::int from people where login = $1":                                     "SQLSTATE 22P02",
		"select n::text as key, $1::text as value from generate_series(1, 1000) as all_(n)": "more than 500 rows",
	} {
		r := open(query)
		if _, err := r.Look(t.Context(), r.m, sam, "", nil, may); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "Sam") {
			t.Errorf("%s: got %v, want %q", query, err, want)
		}
	}
	var rows int
	check(t, db.QueryRow(t.Context(), "select count(*) from prefs").Scan(&rows))
	equal(t, "rows left", rows, 2)

	r = open("select 'awake' as state from pg_sleep($1)")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := r.Look(ctx, r.m, memory.User{ID: "3600"}, "", nil, may); err == nil {
		t.Error("a slow query outlasted the deadline")
	}
	equal(t, "after a slow query", r.look(memory.User{ID: "0"}, "").Profile.Lines(), "- state: awake")
}
