package scan

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/zeebo/xxh3"
)

// Keys names the members of an object that a reader wants, each with what it
// wants inside. Arrays are transparent: Keys apply to every element.
//
// A nil Keys records the value and nothing in it. The key "*" stands for every
// other member. A key that starts with "~" is recorded but left out of sums,
// for members such as cache markers that are no part of the content. One that
// starts with "=" is not recorded, and is expected to repeat from one document
// to the next, as a tool's schema does.
type Keys map[string]Keys

// Spelling says which other spellings of a key the API's servers accept.
type Spelling int

const (
	// Exact refuses a key that differs from a wanted one only by case, since
	// some servers would read it and others would not.
	Exact Spelling = iota
	// AnyCase accepts it, as Go's encoding/json does.
	AnyCase
	// Proto is Exact, and takes snake_case for camelCase.
	Proto
	// Lenient refuses nothing: other cases are other keys, and the first of two duplicates counts.
	Lenient
)

// Shape is a compiled Keys. It is immutable.
type Shape struct {
	fields   []field
	other    *field
	spelling Spelling
}

type field struct {
	name     string // as in Keys
	spelled  string // as in the document
	bit      uint64 // shared by the spellings of one name
	sum      uint64
	volatile bool
	repeats  bool
	shape    *Shape
}

// Compile prepares keys for Parse. An object may have 64 wanted keys.
func Compile(keys Keys, spelling Spelling) *Shape {
	if keys == nil {
		return nil
	}
	s := &Shape{spelling: spelling}
	for i, key := range slices.Sorted(maps.Keys(keys)) {
		name, volatile := strings.CutPrefix(key, "~")
		name, repeats := strings.CutPrefix(name, "=")
		f := field{name, name, 1 << i, xxh3.HashString(name), volatile, repeats, Compile(keys[key], spelling)}
		if name == "*" {
			f.bit = 0
			s.other = &f
			continue
		}
		s.fields = append(s.fields, f)
		if spelling == Proto && SnakeCase(name) != name {
			f.spelled = SnakeCase(name)
			s.fields = append(s.fields, f)
		}
	}
	return s
}

// find returns the field for key, if any, and whether key spells it acceptably.
func (s *Shape) find(key []byte) (*field, bool) {
	for i := range s.fields {
		if string(key) == s.fields[i].spelled {
			return &s.fields[i], true
		}
	}
	if s.spelling == Lenient {
		return s.other, true
	}
	for i := range s.fields {
		if f := &s.fields[i]; len(key) >= len(f.spelled) && bytes.EqualFold(key, []byte(f.spelled)) {
			return f, s.spelling == AnyCase
		}
	}
	return s.other, true
}

// SnakeCase turns a camelCase key into its protobuf field name.
func SnakeCase(name string) string {
	var b strings.Builder
	for _, c := range name {
		if unicode.IsUpper(c) {
			b.WriteByte('_')
		}
		b.WriteRune(unicode.ToLower(c))
	}
	return b.String()
}
