// Package memory holds what preface knows beyond the request in hand: the
// ledger, which lets it repeat what it added to a conversation's earlier
// requests, and the profile and episodes that templates render.
//
// Storage sits behind [Store]. Package sqlite is the default implementation,
// and package storetest holds every implementation to one contract.
package memory
