//go:build !unix

package upstream

import (
	"errors"
	"os"
	"time"

	"github.com/preface/preface/proxy/silence"
)

// prober returns a test of whether an idle connection can be used. Without
// non-blocking reads, that takes a read with the shortest of limits.
func prober(c *silence.Conn) func() bool {
	return func() bool {
		var one [1]byte
		c.Reads.Limit, c.Reads.Slow = time.Millisecond, nil
		_, err := c.Read(one[:])
		return errors.Is(err, os.ErrDeadlineExceeded)
	}
}
