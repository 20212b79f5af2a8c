package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/preface/preface/internal/benchkit"
	"github.com/preface/preface/memory"
)

// A load is the users in the store, and how often each kind is timed.
type load struct {
	cohorts  []cohort
	requests int
}

type cohort struct{ users, episodes int }

var fullLoad = load{[]cohort{{100, 1000}, {10, 10_000}}, 3000}

// timedUsers is how many of a cohort make requests.
const timedUsers = 10

const profileValue = "Europe/Lisbon"

var episodeDate = regexp.MustCompile(`\(\d{4}-\d\d-\d\d\)`)

// stretch repeats the histories, each time a year earlier, to make n episodes.
func stretch(histories []history, n int) []memory.Episode {
	episodes := make([]memory.Episode, 0, n)
	for i := 0; len(episodes) < n; i++ {
		source := histories[i%len(histories)].episodes
		for _, e := range source[:min(len(source), n-len(episodes))] {
			e.ID, e.Conversation = fmt.Sprint(i, e.ID), fmt.Sprint(i, e.Conversation)
			e.Time = e.Time.AddDate(-i/len(histories), 0, 0)
			episodes = append(episodes, e)
		}
	}
	return episodes
}

func (l *lab) reportLatency(ctx context.Context, w io.Writer, histories []history, ld load) error {
	var rows [][]string
	for _, st := range l.stores {
		more, err := l.timeStore(ctx, st, histories, ld)
		if err != nil {
			return fmt.Errorf("%s: %w", st.name, err)
		}
		rows = append(rows, more...)
	}
	total := 0
	for _, c := range ld.cohorts {
		total += c.users * c.episodes
	}
	benchkit.Table(w, "Latency in ms, in a store of "+humanize.Comma(int64(total))+" episodes",
		[]string{"Store, user's episodes", "No user, p50 / p99", "Added, p50", "Added, p99", "Added to a first request", "Requests with episodes"}, rows)
	return nil
}

func (l *lab) timeStore(ctx context.Context, st store, histories []history, ld load) (rows [][]string, err error) {
	s, err := l.start(ctx, st)
	if err != nil {
		return nil, err
	}
	users := make([][]string, len(ld.cohorts))
	defer func() {
		if st.name != l.stores[0].name { // SQLite's folder is removed whole
			s.forget(ctx, &err, slices.Concat(users...)...)
		}
		s.stop()
	}()
	for i, c := range ld.cohorts {
		fmt.Fprintf(l.progress, "%s: storing %d users with %d episodes each\n", st.name, c.users, c.episodes)
		episodes := stretch(histories, c.episodes)
		for n := range c.users {
			user := fmt.Sprint(l.run, "-", c.episodes, "-", n)
			users[i] = append(users[i], user)
			if err := s.add(ctx, user, episodes); err != nil {
				return nil, err
			}
			for key, value := range map[string]string{"name": "Sam", "diet": "vegetarian", "timezone": profileValue} {
				if _, err := send(ctx, http.MethodPut, s.admin+"/v1/users/"+user+"/profile/"+key, "", fmt.Appendf(nil, `{"value":%q}`, value)); err != nil {
					return nil, err
				}
			}
		}
	}
	// A new process has nothing of any user in memory.
	s.stop()
	fresh, err := l.start(ctx, st)
	if err != nil {
		return nil, err
	}
	s = fresh
	for i, c := range ld.cohorts {
		fmt.Fprintf(l.progress, "%s: timing users with %d episodes\n", st.name, c.episodes)
		row, err := l.timeUsers(ctx, s, users[i][:min(c.users, timedUsers)], questionsAbout(histories, c.episodes), ld.requests)
		if err != nil {
			return nil, err
		}
		rows = append(rows, append([]string{st.name + ", " + humanize.Comma(int64(c.episodes))}, row...))
	}
	return rows, nil
}

// questionsAbout returns the questions on the histories that n stretched episodes reach.
func questionsAbout(histories []history, n int) (questions []question) {
	for _, h := range histories {
		if n > 0 {
			questions = append(questions, h.questions...)
		}
		n -= len(h.episodes)
	}
	return questions
}

// timeUsers sends each question with no user and then with one, one request at
// a time, so that whatever else the machine does falls on both alike.
func (l *lab) timeUsers(ctx context.Context, s *server, users []string, questions []question, requests int) ([]string, error) {
	var without, with, first []time.Duration
	recalled := 0
	for i := range len(users) + requests {
		text, err := json.Marshal(questions[i%len(questions)].text)
		if err != nil {
			return nil, err
		}
		body := fmt.Appendf(nil, `{"model":"m","messages":[{"role":"system","content":"Be brief."},{"role":"user","content":%s}]}`, text)
		var took [2]time.Duration
		for j, user := range []string{"", users[i%len(users)]} {
			began := time.Now()
			if _, err := send(ctx, http.MethodPost, s.proxy+"/v1/chat/completions", user, body); err != nil {
				return nil, err
			}
			took[j] = time.Since(began)
		}
		sent := *l.received.Load()
		if !bytes.Contains(sent, []byte(profileValue)) {
			return nil, errors.New("a request went out without its user's memory, so its time would mean nothing")
		}
		if i < len(users) {
			first = append(first, took[1])
			continue
		}
		if episodeDate.Match(sent) {
			recalled++
		}
		without, with = append(without, took[0]), append(with, took[1])
	}
	p50, p99 := quantile(without, 0.5), quantile(without, 0.99)
	return []string{
		fmt.Sprintf("%.2f / %.2f", p50, p99),
		fmt.Sprintf("%.2f", quantile(with, 0.5)-p50),
		fmt.Sprintf("%.2f", quantile(with, 0.99)-p99),
		fmt.Sprintf("%.0f", quantile(first, 0.5)-p50),
		fmt.Sprintf("%.0f%%", 100*float64(recalled)/float64(requests)),
	}, nil
}

// quantile is in milliseconds. It sorts times.
func quantile(times []time.Duration, q float64) float64 {
	slices.Sort(times)
	return times[int(q*float64(len(times)))].Seconds() * 1000
}
