// Package memlimit makes Go's soft memory limit follow the container's, so
// that the collector works harder before the kernel would kill the process.
package memlimit

import (
	"context"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// share leaves room for what Go does not count: SQLite's pages, socket buffers
// and the binary itself.
const share = 0.8

// Follow sets the limit from the process's cgroup, and again every minute,
// since a pod can be resized in place. GOMEMLIMIT, if set, is left in force.
func Follow() {
	// Outside a cgroup there is nothing to follow, and Go's default stays.
	_, _ = memlimit.Set(memlimit.WithRatio(share), memlimit.WithRefreshInterval(context.Background(), time.Minute))
}
