package memory

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"
)

// NewVolatileVault returns a Vault that lives in memory, for a job with an end.
func NewVolatileVault() Vault { return &volatileVault{users: map[[16]byte]*volatileUser{}} }

type volatileVault struct {
	mu     sync.Mutex
	users  map[[16]byte]*volatileUser
	closed bool
}

type volatileUser struct {
	User
	epoch, seq int64
	facts      map[string]string
	episodes   map[string]*volatileEpisode
}

type volatileEpisode struct {
	Episode
	seq, dated int64
	model      string
	vector     []float32
}

func (u *volatileUser) inOrder() []*volatileEpisode {
	return slices.SortedFunc(maps.Values(u.episodes), func(a, b *volatileEpisode) int { return cmp.Compare(a.seq, b.seq) })
}

// do runs f under the lock, unless the vault is closed.
func (v *volatileVault) do(f func() error) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.closed {
		return ErrClosed
	}
	return f()
}

// with runs f on what is held of u, if anything is.
func (v *volatileVault) with(u User, f func(*volatileUser)) error {
	return v.do(func() error {
		if held := v.users[u.Owner()]; held != nil {
			f(held)
		}
		return nil
	})
}

// write runs f on what is held of u, if epoch is current.
func (v *volatileVault) write(u User, epoch int64, f func(*volatileUser)) error {
	if u.ID == "" {
		return ErrNoUser
	}
	return v.do(func() error {
		held := cmp.Or(v.users[u.Owner()], &volatileUser{})
		if epoch != AnyEpoch && epoch != held.epoch {
			return ErrStale
		}
		if held.facts == nil {
			held.User, held.facts, held.episodes = u, map[string]string{}, map[string]*volatileEpisode{}
		}
		v.users[u.Owner()] = held
		f(held)
		return nil
	})
}

func (v *volatileVault) Head(_ context.Context, u User) (h Head, err error) {
	err = v.with(u, func(held *volatileUser) {
		h.Epoch, h.Seq = held.epoch, held.seq
		for _, key := range slices.Sorted(maps.Keys(held.facts)) {
			h.Profile = append(h.Profile, Fact{key, held.facts[key]})
		}
	})
	return h, err
}

func (v *volatileVault) SetProfile(_ context.Context, u User, epoch int64, key, value string) error {
	return v.write(u, epoch, func(held *volatileUser) { held.facts[key] = value })
}

func (v *volatileVault) DeleteProfile(_ context.Context, u User, key string) (found bool, err error) {
	err = v.with(u, func(held *volatileUser) {
		if _, found = held.facts[key]; found {
			delete(held.facts, key)
			held.epoch++
		}
	})
	return found, err
}

func (v *volatileVault) AddEpisodes(_ context.Context, u User, epoch int64, episodes []Episode) error {
	return v.write(u, epoch, func(held *volatileUser) {
		for _, e := range Episodes(episodes).Distinct() {
			e.Time = e.Time.UTC()
			if old := held.episodes[e.ID]; old == nil || old.Episode != e {
				held.seq++
				held.episodes[e.ID] = &volatileEpisode{Episode: e, seq: held.seq, dated: e.Dated(time.Now())}
			}
		}
	})
}

func (v *volatileVault) Episodes(_ context.Context, u User, afterSeq int64) (found []Episode, err error) {
	err = v.with(u, func(held *volatileUser) {
		for _, e := range held.inOrder() {
			if e.seq > afterSeq {
				found = append(found, e.Episode)
			}
		}
	})
	return found, err
}

func (v *volatileVault) DeleteEpisode(_ context.Context, u User, id string) (found bool, err error) {
	err = v.with(u, func(held *volatileUser) {
		if _, found = held.episodes[id]; found {
			delete(held.episodes, id)
			held.epoch++
		}
	})
	return found, err
}

func (v *volatileVault) Forget(_ context.Context, u User) error {
	return v.write(u, AnyEpoch, func(held *volatileUser) { *held = volatileUser{epoch: held.epoch + 1} })
}

func (v *volatileVault) Expire(_ context.Context, before time.Time) (users []User, err error) {
	err = v.do(func() error {
		for _, held := range v.users {
			had := len(held.episodes)
			maps.DeleteFunc(held.episodes, func(_ string, e *volatileEpisode) bool { return e.dated < before.Unix() })
			if len(held.episodes) < had {
				held.epoch++
				users = append(users, held.User)
			}
		}
		return nil
	})
	return users, err
}

func (v *volatileVault) Unembedded(_ context.Context, model string, limit int) (pending []Pending, err error) {
	err = v.do(func() error {
		for _, held := range v.users {
			for _, e := range held.inOrder() {
				if len(pending) < limit && (e.vector == nil || e.model != model) {
					pending = append(pending, Pending{held.User, e.Episode})
				}
			}
		}
		return nil
	})
	return pending, err
}

func (v *volatileVault) SetVectors(_ context.Context, model string, pending []Pending, vectors [][]float32) error {
	if err := CheckVectors(len(pending), vectors...); err != nil {
		return err
	}
	return v.do(func() error {
		for i, p := range pending {
			held := cmp.Or(v.users[p.User.Owner()], &volatileUser{})
			if e := held.episodes[p.Episode.ID]; e != nil && e.Text == p.Episode.Text {
				e.model, e.vector = model, slices.Clone(vectors[i])
			}
		}
		return nil
	})
}

func (v *volatileVault) Nearest(_ context.Context, u User, model string, vector []float32, k int) (matches []Match, err error) {
	if err := CheckVectors(1, vector); err != nil {
		return nil, err
	}
	err = v.with(u, func(held *volatileUser) {
		for _, e := range slices.Backward(held.inOrder()) {
			if e.model != model || len(e.vector) != len(vector) {
				continue
			}
			if lengths := math.Sqrt(dot(vector, vector) * dot(e.vector, e.vector)); lengths > 0 {
				matches = append(matches, Match{e.ID, dot(vector, e.vector) / lengths})
			}
		}
	})
	slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Compare(b.Similarity, a.Similarity) })
	return matches[:min(len(matches), max(k, 0))], err
}

func dot(a, b []float32) (sum float64) {
	for i := range a {
		sum += float64(a[i]) * float64(b[i])
	}
	return sum
}

func (v *volatileVault) Close() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.closed = true
	return nil
}
