// Package life holds the rules of expiry that every store follows.
package life

import (
	"cmp"
	"time"
)

// A Span says how long things last without use, in seconds.
type Span struct {
	Record int64
	// Version is well past the life of any record that was written or read along with it.
	Version int64
	// Refresh is how old the last noted use must be for a read to be worth noting.
	Refresh int64
}

// Of returns the Span for a store's Expire option, which is 30 days if zero.
func Of(expire time.Duration) Span {
	const day = 24 * 60 * 60
	seconds := max(int64(cmp.Or(expire, 30*day*time.Second)/time.Second), 1)
	return Span{Record: seconds, Version: 2 * seconds, Refresh: max(1, min(day, seconds/30))}
}
