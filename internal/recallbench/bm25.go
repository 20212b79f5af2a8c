package main

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/preface/preface/memory"
)

var plainWord = regexp.MustCompile(`[a-z0-9]+|\p{Han}`)

// plainBM25 is the baseline: BM25 with its usual constants over lower-case
// words and single Chinese characters, on each episode's speaker and text.
func plainBM25(episodes []memory.Episode) func(text string) []string {
	const k1, b = 1.2, 0.75
	counts := map[string]map[int]float64{}
	lengths := make([]float64, len(episodes))
	n, total := float64(len(episodes)), 0.0
	for i, e := range episodes {
		for _, w := range plainWord.FindAllString(strings.ToLower(e.Speaker+" "+e.Text), -1) {
			if counts[w] == nil {
				counts[w] = map[int]float64{}
			}
			counts[w][i]++
			lengths[i]++
			total++
		}
	}
	return func(text string) []string {
		scores := make([]float64, len(episodes))
		var found []int
		for _, w := range plainWord.FindAllString(strings.ToLower(text), -1) {
			with := float64(len(counts[w]))
			for i, tf := range counts[w] {
				if scores[i] == 0 {
					found = append(found, i)
				}
				scores[i] += math.Log(1+(n-with+0.5)/(with+0.5)) * tf * (k1 + 1) / (tf + k1*(1-b+b*lengths[i]*n/total))
			}
		}
		slices.SortFunc(found, func(i, j int) int { return cmp.Or(cmp.Compare(scores[j], scores[i]), i-j) })
		var ids []string
		for _, i := range found[:min(len(found), 10)] {
			ids = append(ids, episodes[i].ID)
		}
		return ids
	}
}
