// Package ledgertest holds only tests. They play whole conversations through
// the proxy and its stores, in every API, against a provider that is as
// strict about prefixes as the real ones.
package ledgertest
