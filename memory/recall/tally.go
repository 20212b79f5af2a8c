package recall

import (
	"math"
	"slices"
	"sync"
)

// A tally is one search's working memory. It is all zero between searches.
type tally struct {
	x             *Index
	turns, scenes board
	proofs        []proof // by turn
	ranked        []scored
}

// A proof is what a turn itself shares with the message.
type proof struct {
	words    uint8
	lastClue uint8 // plus one, so that two forms of a word count once
	specific bool
}

// A board adds up BM25 scores, a word at a time, touching only what matched.
type board struct {
	cells           []cell
	counted, scored []int32
}

type cell struct{ count, score float32 }

var tallies = sync.Pool{New: func() any { return new(tally) }}

func newTally(x *Index) *tally {
	t := tallies.Get().(*tally)
	t.x = x
	t.turns.cells = resize(t.turns.cells, len(x.turns))
	t.scenes.cells = resize(t.scenes.cells, len(x.scenes))
	t.proofs = resize(t.proofs, len(x.turns))
	return t
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

func (t *tally) release() {
	clear(t.turns.cells)
	clear(t.scenes.cells)
	clear(t.proofs)
	t.x, t.turns.scored, t.scenes.scored = nil, t.turns.scored[:0], t.scenes.scored[:0]
	tallies.Put(t)
}

func (b *board) count(at int32, n float32) {
	if at == none || n == 0 {
		return
	}
	if b.cells[at].count == 0 {
		b.counted = append(b.counted, at)
	}
	b.cells[at].count += n
}

func (b *board) add(at int32, score float32) {
	if b.cells[at].score == 0 {
		b.scored = append(b.scored, at)
	}
	b.cells[at].score += score
}

// settle turns one word's counts into scores, with diminishing returns.
func (b *board) settle(weight float32) {
	for _, at := range b.counted {
		n := b.cells[at].count
		b.cells[at].count = 0
		b.add(at, weight*n*(saturation+1)/(n+saturation))
	}
	b.counted = b.counted[:0]
}

// rarity is BM25's inverse document frequency, which is always above zero.
func rarity(with, all int) float32 {
	return float32(math.Log(1 + (float64(max(all-with, 0))+0.5)/(float64(with)+0.5)))
}

// search scores the nth clue in every turn that has it, in their neighbours and
// in their scenes. Counts are pooled before they saturate, so a question and an
// answer that cover the message between them beat one word said three times.
func (t *tally) search(n int, c *clue) {
	x := t.x
	perTurn, perScene := float32(len(x.turns))/float32(x.length), float32(len(x.scenes))/float32(x.length)
	for _, f := range c.forms {
		for _, p := range x.terms[f.term].postings {
			turn := &x.turns[p.turn]
			if proof := &t.proofs[p.turn]; f.proves && c.class != filler && proof.lastClue != uint8(n+1) {
				proof.words++
				proof.lastClue = uint8(n + 1)
				proof.specific = proof.specific || c.class == specific
			}
			unit := f.weight / (1 - lengthNorm + lengthNorm*float32(turn.length)*perTurn)
			stated, asked := unit*float32(p.stated), unit*float32(p.asked)
			scene := &x.scenes[turn.scene]
			if !scene.dialogue {
				t.turns.count(p.turn, stated+asked)
				continue
			}
			t.scenes.count(turn.scene, f.weight/(1-lengthNorm+lengthNorm*float32(scene.length)*perScene))
			t.turns.count(p.turn, stated+askedHere*asked)
			if turn.next != none {
				t.turns.count(turn.next, oneAfter*stated+answer*asked)
				t.turns.count(x.turns[turn.next].next, twoAfter*(stated+asked))
			}
			if turn.prev != none {
				t.turns.count(turn.prev, oneBefore*(stated+asked))
				t.turns.count(x.turns[turn.prev].prev, twoBefore*(stated+asked))
			}
		}
	}
	t.turns.settle(c.weight * rarity(c.postings, len(x.turns)))
	t.scenes.settle(c.weight * rarity(len(t.scenes.counted), len(x.scenes)))
}

// rank returns the relevant turns, in no order. They are valid until release.
func (t *tally) rank(m *message) []scored {
	x := t.x
	for i, work := 0, 0; i < len(m.clues) && work < maxPostings; i++ {
		t.search(i, &m.clues[i])
		work += m.clues[i].postings
	}
	if len(m.spans) > 0 {
		for i := range x.turns {
			if fit(m.spans, x.turns[i].Time) == 1 {
				t.turns.add(int32(i), dateWeight)
				t.proofs[i].words++
			}
		}
	}
	proven := func(at int32) bool {
		p := t.proofs[at]
		if m.foreign && p.words < 2 && x.scenes[x.turns[at].scene].dialogue {
			return false
		}
		return p.specific || !m.vague && 2*int(p.words) > m.words
	}

	t.ranked = t.ranked[:0]
	var best float32 // of the proven turns of dialogues
	for _, at := range t.turns.scored {
		turn := &x.turns[at]
		score := t.turns.cells[at].score
		if x.scenes[turn.scene].dialogue {
			score = (score + sceneWeight*t.scenes.cells[turn.scene].score) * turn.prior
		}
		if slices.Contains(m.speakers, turn.speaker) {
			score *= 1 + speakerBoost
		}
		if m.when && turn.dated {
			score *= 1 + whenBoost
		}
		if len(m.spans) > 0 {
			score *= 1 + dateBoost*fit(m.spans, turn.Time)
		}
		if proven(at) && x.scenes[turn.scene].dialogue {
			best = max(best, score)
		}
		t.ranked = append(t.ranked, scored{at, score})
	}
	// A turn with no proof of its own comes in only as context for one that has.
	return slices.DeleteFunc(t.ranked, func(s scored) bool {
		return !proven(s.turn) && (best == 0 || s.score < contextFloor*best || !x.scenes[x.turns[s.turn].scene].dialogue)
	})
}
