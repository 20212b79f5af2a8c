package stores

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/preface/preface/internal/services"
	"github.com/preface/preface/memory"
)

var ada = memory.User{ID: "ada"}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, o Options) (memory.Store, memory.Vault) {
	t.Helper()
	s, v, err := Open(t.Context(), o)
	check(t, err)
	t.Cleanup(func() { check(t, errors.Join(s.Close(), v.Close())) })
	return s, v
}

func TestEachURLTakesOverItsPart(t *testing.T) {
	postgres, redis := services.Postgres(t).URL, services.Redis(t).URL
	for want, o := range map[string]Options{
		"*sqlite.Store *sqlite.Vault, shared false, folder true":     {},
		"*redis.Store *sqlite.Vault, shared true, folder true":       {Redis: redis},
		"*postgres.Store *postgres.Vault, shared true, folder false": {Postgres: postgres},
		"*redis.Store *postgres.Vault, shared true, folder false":    {Postgres: postgres, Redis: redis},
	} {
		o.Dir = filepath.Join(t.TempDir(), "data")
		s, v := open(t, o)
		_, err := os.Stat(o.Dir)
		if got := fmt.Sprintf("%T %T, shared %v, folder %v", s, v, s.Shared(), err == nil); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if _, _, err := Open(t.Context(), Options{Redis: redis}); !errors.Is(err, ErrNoFolder) {
		t.Errorf("with nowhere for the vault, got %v", err)
	}
}

func TestAMistakeInAURLIsNamedWithoutThePassword(t *testing.T) {
	postgres, redis := services.Postgres(t), services.Redis(t)
	pg := func(password, rest string) Options {
		return Options{Postgres: "postgres://preface:" + password + "@" + postgres.Addr + rest}
	}
	rd := func(password, rest string) Options {
		return Options{Dir: t.TempDir(), Redis: "redis://:" + password + "@" + redis.Addr + rest}
	}
	for i, c := range []struct {
		Options
		want string
	}{
		{pg("hunter2", "/postgres"), "password authentication failed"},
		{pg(services.Password, "/absent"), `"absent" does not exist`},
		{pg("hunter2%zz", "/postgres"), "URL is not valid"},
		{pg("1/hunter2", "/postgres"), "URL is not valid"},
		{pg("hunter2", "/postgres?sslmode=perhaps"), "URL is not valid"},
		{Options{Postgres: redis.URL}, "URL is not valid"},
		{rd("hunter2", ""), "WRONGPASS"},
		{rd("", ""), "NOAUTH"},
		{rd(services.Password, "/9999"), "DB index"},
		{rd("hunter2%zz", ""), "URL is not valid"},
		{rd("1/hunter2", ""), "URL is not valid"},
		{rd("1#hunter2", ""), "URL is not valid"},
		{Options{Dir: t.TempDir(), Redis: postgres.URL}, "URL is not valid"},
	} {
		_, _, err := Open(t.Context(), c.Options)
		if got := fmt.Sprint(err); !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") || strings.Contains(got, services.Password) {
			t.Errorf("case %d gave %q, want %q and no password", i, got, c.want)
		}
	}
}

// The other process writes without end, and prints a line as each write returns.
func TestAnAcknowledgedWriteSurvivesAKill(t *testing.T) {
	const batch = 10
	if dir := os.Getenv("STORES_TEST_DIR"); dir != "" {
		_, v := open(t, Options{Dir: dir, Postgres: os.Getenv("STORES_TEST_POSTGRES")})
		for n := 1; ; n++ {
			episodes := make([]memory.Episode, batch)
			for i := range episodes {
				episodes[i] = memory.Episode{ID: fmt.Sprint(n, i), Text: "text"}
			}
			check(t, errors.Join(v.AddEpisodes(t.Context(), ada, 0, episodes), v.SetProfile(t.Context(), ada, 0, fmt.Sprint(n), "v")))
			fmt.Println("acknowledged")
		}
	}
	name := t.Name()
	for store, url := range map[string]func(*testing.T) string{
		"SQLite":     func(*testing.T) string { return "" },
		"PostgreSQL": func(t *testing.T) string { return services.Postgres(t).URL },
	} {
		t.Run(store, func(t *testing.T) {
			o := Options{Dir: t.TempDir(), Postgres: url(t)}
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+name+"$", "-test.timeout=1m")
			cmd.Env = append(os.Environ(), "STORES_TEST_DIR="+o.Dir, "STORES_TEST_POSTGRES="+o.Postgres)
			pipe, err := cmd.StdoutPipe()
			check(t, errors.Join(err, cmd.Start()))
			out, acknowledged := bufio.NewReader(pipe), 0
			for {
				line, err := out.ReadString('\n')
				if err == io.EOF {
					break
				} else if line != "acknowledged\n" {
					t.Fatalf("the writer said %q, %v", line, err)
				}
				if acknowledged++; acknowledged == 30 {
					check(t, cmd.Process.Kill())
				}
			}
			if err := cmd.Wait(); err == nil || acknowledged < 30 {
				t.Fatalf("the writer ended by itself after %d writes: %v", acknowledged, err)
			}

			_, v := open(t, o)
			head, err := v.Head(t.Context(), ada)
			check(t, err)
			episodes, err := v.Episodes(t.Context(), ada, 0)
			check(t, err)
			if len(head.Profile) < acknowledged || len(episodes) < acknowledged*batch || len(episodes)%batch != 0 {
				t.Errorf("%d acknowledged rounds left %d facts and %d episodes", acknowledged, len(head.Profile), len(episodes))
			}
		})
	}
}
