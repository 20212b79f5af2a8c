// Package batch lets a store do once, for a run of calls, what it would
// otherwise do for each, such as wiping its file after an erasure.
package batch

import (
	"context"
	"errors"
)

type contextKey struct{}

// postponed holds the work that ends a batch, by name.
type postponed map[string]func() error

// Run calls f and then, even if f fails, the work that was postponed in it.
// The calls that f makes must not overlap, and are complete only once Run has
// returned nil.
func Run(ctx context.Context, f func(context.Context) error) error {
	work := postponed{}
	err := f(context.WithValue(ctx, contextKey{}, work))
	for _, finish := range work {
		err = errors.Join(err, finish())
	}
	return err
}

// Postpone reports whether ctx is in a batch. If so, one finish of each name runs at its end.
func Postpone(ctx context.Context, name string, finish func() error) bool {
	work, ok := ctx.Value(contextKey{}).(postponed)
	if ok {
		work[name] = finish
	}
	return ok
}
