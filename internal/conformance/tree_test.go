package conformance

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A node is a JSON value that keeps its order and its bytes. Nil is an absent one.
type node struct {
	raw  []byte
	keys []string
	kids []*node
	// edited is set once kids no longer match raw.
	edited bool
}

// parse refuses duplicate keys.
func parse(src []byte) (*node, error) {
	if !json.Valid(src) {
		return nil, errors.New("invalid JSON")
	}
	d := json.NewDecoder(bytes.NewReader(src))
	d.UseNumber()
	return parseValue(d, src)
}

func parseValue(d *json.Decoder, src []byte) (*node, error) {
	n, start := &node{}, d.InputOffset()
	token, err := d.Token()
	if open, ok := token.(json.Delim); ok {
		for d.More() {
			if open == '{' {
				token, _ := d.Token()
				key, _ := token.(string)
				if slices.Contains(n.keys, key) {
					return nil, fmt.Errorf("duplicate key %q", key)
				}
				n.keys = append(n.keys, key)
			}
			kid, err := parseValue(d, src)
			if err != nil {
				return nil, err
			}
			n.kids = append(n.kids, kid)
		}
		_, err = d.Token()
	}
	n.raw = bytes.TrimLeft(src[start:d.InputOffset()], ",: \t\r\n")
	return n, err
}

func (n *node) is(first byte) bool { return n != nil && n.raw[0] == first }

// get returns the member with any of the spellings.
func (n *node) get(spellings ...string) *node {
	if n.is('{') {
		if i := slices.IndexFunc(n.keys, func(k string) bool { return slices.Contains(spellings, k) }); i >= 0 {
			return n.kids[i]
		}
	}
	return nil
}

func (n *node) text() (s string) {
	if n.is('"') {
		_ = json.Unmarshal(n.raw, &s)
	}
	return s
}

// items returns an array's elements, or any other value but null as the only one.
func (n *node) items() []*node {
	switch {
	case n == nil || n.is('n'):
		return nil
	case n.is('['):
		return slices.Clone(n.kids)
	}
	return []*node{n}
}

// texts returns the text of a string, or of each part.
func (n *node) texts() (texts []string) {
	for _, part := range n.items() {
		texts = append(texts, part.text()+part.get("text").text())
	}
	return texts
}

func (n *node) joined() string { return strings.Join(n.texts(), "") }

func (n *node) remove(kid *node) {
	if i := slices.Index(n.kids, kid); i >= 0 {
		if n.kids, n.edited = slices.Delete(n.kids, i, i+1), true; n.is('{') {
			n.keys = slices.Delete(n.keys, i, i+1)
		}
	}
}

// restore makes n what it was.
func (n *node) restore(was *node) {
	*n = *was
	n.edited = true
}

// difference returns the path of the first difference. Where nothing was edited, even spacing counts.
func difference(a, b *node) (path string, differ, edited bool) {
	if a.raw[0] != b.raw[0] || len(a.kids) != len(b.kids) || !slices.Equal(a.keys, b.keys) {
		return fmt.Sprintf(": %.300s became %.300s", a.raw, b.raw), true, false
	}
	edited = a.edited || b.edited
	for i := range a.kids {
		path, differ, inside := difference(a.kids[i], b.kids[i])
		if differ {
			return fmt.Sprint("/", i, path), true, false
		}
		edited = edited || inside
	}
	if (!edited || !a.is('{') && !a.is('[')) && !bytes.Equal(a.raw, b.raw) {
		return fmt.Sprintf(": %.300s became %.300s", a.raw, b.raw), true, false
	}
	return "", false, edited
}
