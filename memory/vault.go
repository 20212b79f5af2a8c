package memory

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// AnyEpoch makes a write unconditional.
const AnyEpoch = -1

var (
	// ErrStale reports a write that began before a delete, and so was not made.
	ErrStale = errors.New("the user's memory has had a deletion since this write began")
	// ErrNoUser reports a write for a user with no ID.
	ErrNoUser = errors.New("the user has no id")
	// ErrNoVectors reports a vault that cannot keep vectors. Its other methods work.
	ErrNoVectors = errors.New("the store cannot keep vectors")
)

// A User is whose memory something is. The same ID in another tenant is another user.
type User struct{ Tenant, ID string }

// Owner is the hash that u's data is filed under. It is zero without an ID.
func (u User) Owner() (owner [16]byte) {
	if u.ID != "" {
		owner = digest(nil, u.Tenant, u.ID)
	}
	return owner
}

// A Head is a user's profile, and enough to tell whether a copy of their
// episodes is current. It is zero for a user who has never been written.
type Head struct {
	// Epoch grows whenever something is deleted, forgotten or expired.
	Epoch int64
	// Seq grows with each episode that is added or replaced. Compare it only within an epoch.
	Seq int64
	// Profile is ordered by the bytes of its keys.
	Profile Profile
}

// A Pending is an episode that awaits a vector.
type Pending struct {
	User    User
	Episode Episode
}

// A Match is an episode that lies near a vector.
type Match struct {
	ID         string
	Similarity float64 // cosine, from -1 to 1
}

// An Erasure says what has gone from a user's memory, so that its copies can follow.
type Erasure struct {
	All         bool
	ProfileKeys []string
	EpisodeIDs  []string
	Aged        bool // episodes have passed their retention
}

// A Vault keeps profiles and episodes. Its methods are safe for concurrent use.
//
// A write is whole and durable when it returns. One that takes an epoch fails
// with ErrStale unless that is the user's, or AnyEpoch. A delete that finds
// nothing changes nothing. Strings may hold any bytes; times come back in UTC.
type Vault interface {
	// Head is called on every user turn, and is cheap.
	Head(ctx context.Context, u User) (Head, error)
	// SetProfile adds or replaces one fact.
	SetProfile(ctx context.Context, u User, epoch int64, key, value string) error
	// DeleteProfile removes one fact.
	DeleteProfile(ctx context.Context, u User, key string) (found bool, err error)

	// AddEpisodes adds episodes in order. One that equals the stored episode of
	// its ID changes nothing. One that differs replaces it, moves to the end and
	// loses its vector. Of several with one ID, only the last counts.
	AddEpisodes(ctx context.Context, u User, epoch int64, e []Episode) error
	// Episodes returns those added since Head.Seq was afterSeq, in the order added.
	Episodes(ctx context.Context, u User, afterSeq int64) ([]Episode, error)
	// DeleteEpisode removes one episode and its vector.
	DeleteEpisode(ctx context.Context, u User, id string) (found bool, err error)

	// Forget removes everything of u's, the ID included. Only a new epoch
	// stays, under u.Owner(), even if there was nothing to remove.
	Forget(ctx context.Context, u User) error
	// Expire removes the episodes from before a time, to the second, and says
	// whose they were, even beside an error. An episode without a time is as old
	// as its last write.
	Expire(ctx context.Context, before time.Time) ([]User, error)

	// Unembedded returns up to limit episodes that have no vector from model.
	Unembedded(ctx context.Context, model string, limit int) ([]Pending, error)
	// SetVectors gives each episode its vector, in place of any other model's.
	// It skips those that have been deleted or have another text by now.
	SetVectors(ctx context.Context, model string, p []Pending, vectors [][]float32) error
	// Nearest returns the k episodes nearest to v, best first and then newest.
	// It passes over vectors of another model or length, and those of all zeros.
	Nearest(ctx context.Context, u User, model string, v []float32, k int) ([]Match, error)

	// Close may be repeated; any other call after it returns ErrClosed.
	Close() error
}

// MaxDimensions is the longest vector that every vault can keep.
const MaxDimensions = 16_000

// CheckVectors is how a vault refuses anything but n vectors that all vaults can keep.
func CheckVectors(n int, vectors ...[]float32) error {
	if len(vectors) != n {
		return fmt.Errorf("%d vectors came for %d episodes", len(vectors), n)
	}
	for _, v := range vectors {
		if len(v) == 0 || len(v) > MaxDimensions {
			return fmt.Errorf("a vector has %d dimensions, not 1 to %d", len(v), MaxDimensions)
		}
		if slices.ContainsFunc(v, func(x float32) bool { return math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) }) {
			return errors.New("a vector holds a number that is not finite")
		}
	}
	return nil
}

// Fingerprint is what a vault indexes in place of a string of any length.
func Fingerprint(s string) []byte {
	sum := digest(nil, s)
	return sum[:]
}

// Distinct returns the episodes that count in one call of AddEpisodes: the last of each ID.
func (es Episodes) Distinct() Episodes {
	last := make(map[string]int, len(es))
	for i, e := range es {
		last[e.ID] = i
	}
	distinct := make(Episodes, 0, len(last))
	for i, e := range es {
		if last[e.ID] == i {
			distinct = append(distinct, e)
		}
	}
	return distinct
}

// Dated returns the Unix second that retention counts from, for an episode written now.
func (e Episode) Dated(now time.Time) int64 {
	if e.Time.IsZero() {
		return now.Unix()
	}
	return e.Time.Unix()
}
