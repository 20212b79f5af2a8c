// Package inject rewrites one chat request. It does no I/O.
//
// [Read] scans a body once and outlines it: system text, tools, messages and
// tool results. An API's file says only where those are in its format.
// [Request.Rewrite] then plans the edits, the same way for every API, and
// splices them into the client's bytes, so that the rest stays as it was sent.
package inject
