package config

import (
	"crypto/sha256"
	"maps"
	"slices"
	"strings"
)

// unsetMark opens the stand-in for a variable with no value. It also passes for a PostgreSQL setting.
const unsetMark = "unset_variable="

// LoadLenient is [Load] for a command that calls only some upstreams, and
// serves nobody. A variable that the file names may be unset: see [Secret.Unset].
func LoadLenient(f Flags, getenv func(string) string) (*Config, error) {
	// What an offline load asks for is preface's own variables, and none that the file names.
	own := map[string]bool{}
	f.Offline, f.Listen, f.Admin, f.Postgres = true, "127.0.0.1:0", "127.0.0.1:0", unsetMark
	if _, err := Load(f, func(name string) string { own[name] = true; return getenv(name) }); err != nil {
		return nil, err
	}
	f.Offline = false
	return Load(f, func(name string) string {
		if value := getenv(name); own[name] || strings.TrimSpace(value) != "" || !variableName.MatchString(name) {
			return value
		}
		return unsetMark + name
	})
}

// Unset returns the name of the variable that [LoadLenient] found empty, if s stands in for one.
func (s Secret) Unset() (variable string, ok bool) {
	if variable, ok = strings.CutPrefix(string(s), unsetMark); !ok {
		return "", false
	}
	return variable, true
}

// Unread lists the files that the attempt needed and could not read.
func (e *Error) Unread() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(e.files)), func(path string) bool { return e.files[path] != [sha256.Size]byte{} })
}
