package main

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/preface/preface/internal/benchkit"
)

var depths = [...]int{3, 5, 10}

// A score adds up how a ranker did.
type score struct {
	questions              int
	found                  [len(depths)]float64 // shares of each question's evidence
	pleasantries, offTopic int                  // those that recalled something
}

// percent is the mean share of a question's evidence in the top k.
func (s score) percent(k int) float64 {
	return 100 * s.found[slices.Index(depths[:], k)] / float64(s.questions)
}

func (s score) row(label string) []string {
	row := []string{label}
	for _, k := range depths {
		row = append(row, fmt.Sprintf("%.1f", s.percent(k)))
	}
	return row
}

func sum(scores []score) (total score) {
	for _, s := range scores {
		total.questions += s.questions
		total.pleasantries += s.pleasantries
		total.offTopic += s.offTopic
		for i := range depths {
			total.found[i] += s.found[i]
		}
	}
	return total
}

func judge(h history, rank func(text string) ([]string, error)) (score, error) {
	s := score{questions: len(h.questions)}
	for _, q := range h.questions {
		ids, err := rank(q.text)
		if err != nil {
			return s, err
		}
		for place, id := range ids {
			for i, k := range depths {
				if place < k && slices.Contains(q.evidence, id) {
					s.found[i] += 1 / float64(len(q.evidence))
				}
			}
		}
	}
	for i, text := range slices.Concat(pleasantries, offTopic) {
		switch ids, err := rank(text); {
		case err != nil:
			return s, err
		case len(ids) > 0 && i < len(pleasantries):
			s.pleasantries++
		case len(ids) > 0:
			s.offTopic++
		}
	}
	return s, nil
}

func baseline(histories []history) score {
	scores := make([]score, len(histories))
	for i, h := range histories {
		rank := plainBM25(h.episodes)
		scores[i], _ = judge(h, func(text string) ([]string, error) { return rank(text), nil })
	}
	return sum(scores)
}

// measure stores each history as a user's, and scores it through the API.
func (l *lab) measure(ctx context.Context, st store, histories []history) (scores []score, err error) {
	s, err := l.start(ctx, st)
	if err != nil {
		return nil, err
	}
	defer s.stop()
	scores = make([]score, len(histories))
	for i := 0; i < len(histories) && err == nil; i++ {
		user := fmt.Sprint(l.run, "-", i)
		if err = s.add(ctx, user, histories[i].episodes); err == nil {
			scores[i], err = judge(histories[i], func(text string) ([]string, error) { return s.recall(ctx, user, text) })
		}
		s.forget(ctx, &err, user)
	}
	return scores, err
}

func (l *lab) reportQuality(ctx context.Context, w io.Writer, english, chinese []history) error {
	header := func(first string) []string { return []string{first, "Top 3", "Top 5", "Top 10"} }
	compare := func(name string, histories []history) (plain score, onSQLite []score, err error) {
		plain = baseline(histories)
		rows := [][]string{plain.row("Plain BM25")}
		for i, st := range l.stores {
			fmt.Fprintf(l.progress, "%s on %s\n", name, st.name)
			scores, err := l.measure(ctx, st, histories)
			if err != nil {
				return plain, nil, err
			}
			if rows = append(rows, sum(scores).row("preface on "+st.name)); i == 0 {
				onSQLite = scores
			}
		}
		benchkit.Table(w, fmt.Sprintf("%s: %% of evidence recalled, %d questions", name, plain.questions), header("Ranker"), rows)
		return plain, onSQLite, nil
	}
	plain, each, err := compare("LoCoMo", english)
	if err != nil {
		return err
	}
	var rows [][]string
	for i, s := range each {
		rows = append(rows, s.row(fmt.Sprintf("%d (%d turns, %d questions)", i+1, len(english[i].episodes), s.questions)))
	}
	benchkit.Table(w, "LoCoMo by conversation", header("Conversation"), rows)

	rows = nil
	for _, shape := range shapes {
		fmt.Fprintln(l.progress, "LoCoMo:", shape.name)
		scores, err := l.measure(ctx, l.stores[0], shape.apply(english))
		if err != nil {
			return err
		}
		rows = append(rows, sum(scores).row(shape.name))
	}
	benchkit.Table(w, "LoCoMo with less to go on", header("Episodes have"), rows)

	noise := func(label string, s score) []string {
		return []string{label, fmt.Sprint(s.pleasantries, " of ", len(pleasantries)*len(english)), fmt.Sprint(s.offTopic, " of ", len(offTopic)*len(english))}
	}
	benchkit.Table(w, "Irrelevant messages that recalled something from a LoCoMo conversation", []string{"Ranker", "Pleasantries", "Off-topic questions"},
		[][]string{noise("Plain BM25", plain), noise("preface", sum(each))})

	_, _, err = compare("MemoryBank, Chinese, model-labelled", chinese)
	return err
}
