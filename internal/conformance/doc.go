// Package conformance holds only tests. They state each behaviour of the
// rewrite once and run it on every API, through a proxy on loopback, and they
// build and read bodies with encoding/json rather than with package inject.
package conformance
