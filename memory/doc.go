// Package memory holds what preface knows beyond the request in hand: the
// ledger, which lets it repeat what it added to a conversation's earlier
// requests, and the profile and episodes that templates render.
//
// The ledger is kept in a [Store], and profiles and episodes in a [Vault].
// Package stores chooses among the implementations in sqlite, postgres and
// redis, and package storetest holds them all to the same contracts.
package memory
