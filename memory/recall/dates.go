package recall

import (
	"strconv"
	"time"
)

// A period is a stretch of time that a message names.
type period struct {
	year  int // zero for any year
	month time.Month
	day   int
	// A period relative to now has these instead.
	from, to time.Time
}

const day = 24 * time.Hour

var months = func() map[string]time.Month {
	m := map[string]time.Month{"sept": time.September}
	for i, name := range []string{"january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december"} {
		m[name], m[name[:3]] = time.Month(i+1), time.Month(i+1)
	}
	return m
}()

// daysBack gives the first and last day that a phrase may mean, counted back from today.
var daysBack = map[string][2]int{
	"yesterday": {1, 1}, "last night": {1, 1}, "last week": {13, 1}, "last weekend": {8, 1}, "last month": {60, 7},
	"昨天": {1, 1}, "昨晚": {1, 1}, "前天": {2, 2}, "上周": {13, 1}, "上个月": {60, 7},
}

// readPeriod reads a date at the head of words: "3 May 2023", "May 3rd", "May
// 2023", "in May", "2023-05-03", "5月3日", "2023", "yesterday". It returns the
// words used, or zero. before is what precedes them.
func readPeriod(before, words []string, now time.Time) (period, int) {
	at := func(i int) string {
		if i < len(words) {
			return words[i]
		}
		return ""
	}
	for n, phrase := range []string{at(0), at(0) + " " + at(1)} {
		if back, ok := daysBack[phrase]; ok && !now.IsZero() {
			today := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, now.Location())
			return period{from: today.AddDate(0, 0, -back[0]), to: today.AddDate(0, 0, 1-back[1])}, n + 1
		}
	}
	var p period
	n := 0
	skip := func(a, b string) {
		if at(n) == a || at(n) == b {
			n++
		}
	}
	take := func(field *int, low, high int) bool {
		v := number(at(n))
		if v < low || v > high {
			return false
		}
		*field = v
		n++
		return true
	}
	if take(&p.year, 1900, 2199) || at(1) == "月" { // largest unit first
		skip("年", "年")
		if month := 0; take(&month, 1, 12) {
			p.month = time.Month(month)
			skip("月", "月")
			if take(&p.day, 1, 31) {
				skip("日", "号")
			}
		}
		return p, n
	}
	if take(&p.day, 1, 31) {
		skip("of", "of")
	}
	if p.month = months[at(n)]; p.month == 0 {
		return period{}, 0
	}
	if n++; p.day == 0 {
		take(&p.day, 1, 31)
	}
	take(&p.year, 1900, 2199)
	// On its own, "may" or "march" is more often a verb, and "June" a name.
	if n == 1 && !hasAny(before[max(len(before)-1, 0):], []string{"in", "of", "during", "last"}) {
		return period{}, 0
	}
	return p, n
}

// number reads "3" or "3rd", and gives zero for anything else.
func number(word string) int {
	digits := 0
	for digits < len(word) && '0' <= word[digits] && word[digits] <= '9' {
		digits++
	}
	switch word[digits:] {
	case "", "st", "nd", "rd", "th":
		if digits > 0 && digits <= 4 {
			n, _ := strconv.Atoi(word[:digits])
			return n
		}
	}
	return 0
}

// A span is a period in one year, in Unix seconds.
type span struct{ from, to int64 }

// spans places the period in time. With no year, it is tried in each from first to last.
func (p period) spans(first, last int) []span {
	if !p.from.IsZero() {
		return []span{{p.from.Unix(), p.to.Unix()}}
	}
	if p.year != 0 {
		first, last = p.year, p.year
	}
	var spans []span
	for year := max(first, last-maxYears+1); year <= last; year++ {
		from := time.Date(year, max(p.month, 1), max(p.day, 1), 0, 0, 0, 0, time.UTC)
		to := from.Add(day)
		if p.month == 0 {
			to = from.AddDate(1, 0, 0)
		} else if p.day == 0 {
			to = from.AddDate(0, 1, 0)
		}
		spans = append(spans, span{from.Unix(), to.Unix()})
	}
	return spans
}

// fit is 1 for a time inside a span. People tell of a thing after it happened,
// so it fades over the days that follow.
func fit(spans []span, t time.Time) float32 {
	const fade = float32(toldWithin / time.Second)
	best, at := float32(0), t.Unix()
	for _, s := range spans {
		if at >= s.to {
			best = max(best, toldLater*(1-float32(at-s.to)/fade))
		} else if at >= s.from {
			return 1
		}
	}
	return best
}
