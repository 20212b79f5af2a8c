// Package plainjson writes JSON that is not escaped for HTML.
package plainjson

import (
	"encoding/json"
	"strings"
)

// Quote returns s as a JSON string, with angle brackets and non-ASCII text left readable.
func Quote(s string) string {
	var b strings.Builder
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	_ = e.Encode(s) // a string always encodes
	return strings.TrimSuffix(b.String(), "\n")
}
