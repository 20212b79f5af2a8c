package keeper

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/recall"
)

// shortestCut is the fewest characters that a shortened episode's line is worth showing with.
const shortestCut = 80

// fitProfile keeps the facts that fit in room characters, and returns the room
// that is left. It goes first, so that the profile shown never depends on the
// message. What a model learned gives way to what the operator set.
func fitProfile(p memory.Profile, room int) (fitted memory.Profile, left int) {
	for _, learned := range []bool{false, true} {
		for i, f := range p {
			if strings.HasPrefix(f.Key, learnedPrefix) != learned {
				continue
			}
			if cost := lineCost(p[i : i+1].Lines()); cost <= room {
				fitted, room = append(fitted, f), room-cost
			}
		}
	}
	return fitted, room
}

// fitEpisodes shortens the longest hits until all fit in room characters. If
// that would leave too little of them, the last hits go instead.
func fitEpisodes(hits []recall.Hit, room int) memory.Episodes {
	episodes, costs := make(memory.Episodes, len(hits)), make([]int, len(hits))
	for i, h := range hits {
		episodes[i] = h.Episode
		if h.Speaker != "" && !strings.HasPrefix(h.Text, h.Speaker+":") { // or "I" could be anyone
			episodes[i].Text, episodes[i].Speaker = h.Speaker+": "+h.Text, ""
		}
		costs[i] = lineCost(episodes[i : i+1].Lines())
	}
	for n := len(hits); n > 0; n-- {
		share, all := fairShare(costs[:n], room)
		if all || share >= shortestCut && shorten(episodes[:n], costs, share) {
			return episodes[:n]
		}
	}
	return nil
}

// fairShare returns the highest cap on costs under which they add up to room
// at most, or else that they all fit as they are.
func fairShare(costs []int, room int) (share int, all bool) {
	for i, cost := range slices.Sorted(slices.Values(costs)) {
		if share = room / (len(costs) - i); cost > share {
			return share, false
		}
		room -= cost
	}
	return 0, true
}

// shorten cuts the texts so that no line costs more than share. It changes
// nothing, and reports false, if a line has no room for any text.
func shorten(episodes memory.Episodes, costs []int, share int) bool {
	cut := slices.Clone(episodes)
	for i, e := range episodes {
		if costs[i] <= share {
			continue
		}
		cut[i].Text = "…"
		room := share - lineCost(cut[i:i+1].Lines())
		if room <= 0 {
			return false
		}
		cut[i].Text = clip(e.Text, room) + "…"
	}
	copy(episodes, cut)
	return true
}

// lineCost counts a line's characters and its line break.
func lineCost(line string) int { return utf8.RuneCountInString(line) + 1 }

// clip returns the first n characters of s.
func clip(s string, n int) string {
	for i := range s {
		if n--; n < 0 {
			return s[:i]
		}
	}
	return s
}
