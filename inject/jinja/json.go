package jinja

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// timeKey is the only key of the object that stands for a time.
const timeKey = "\x00time"

// MarshalJSON writes v as the JSON value of its kind, with a mapping's keys in order.
func (v Value) MarshalJSON() ([]byte, error) { return v.appendJSON(nil), nil }

func (v Value) appendJSON(b []byte) []byte {
	switch v.kind {
	case kindString:
		quoted, _ := json.Marshal(v.s) // a string always marshals
		return append(b, quoted...)
	case kindTime:
		return Map([]string{timeKey}, []Value{String(v.time.Format(time.RFC3339))}).appendJSON(b)
	case kindList, kindMap:
		ends := v.brackets()
		b = append(b, ends[0])
		for i, item := range v.items {
			if i > 0 {
				b = append(b, ',')
			}
			if v.kind == kindMap {
				b = append(String(v.keys[i]).appendJSON(b), ':')
			}
			b = item.appendJSON(b)
		}
		return append(b, ends[1])
	}
	return append(b, v.jsonScalar()...)
}

// UnmarshalJSON reads what MarshalJSON writes. A number must be a 64-bit integer.
func (v *Value) UnmarshalJSON(data []byte) error {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	read, err := decode(d, 0)
	if err != nil {
		return fmt.Errorf("read template value: %w", err)
	}
	*v = read
	return nil
}

func decode(d *json.Decoder, depth int) (Value, error) {
	token, err := d.Token()
	switch t := token.(type) {
	case string:
		return String(t), nil
	case bool:
		return Bool(t), nil
	case json.Number:
		n, err := t.Int64()
		if err != nil {
			return none, errors.New("a number is not a 64-bit integer")
		}
		return Int(n), nil
	case json.Delim:
		return decodeItems(d, t == '{', depth+1)
	}
	return none, err
}

func decodeItems(d *json.Decoder, object bool, depth int) (Value, error) {
	if depth > maxDepth {
		return none, fmt.Errorf("nested more than %d deep", maxDepth)
	}
	var keys []string
	var items []Value
	for d.More() {
		item, err := decode(d, depth)
		if err != nil {
			return none, err
		}
		if object && len(keys) == len(items) {
			keys = append(keys, item.s)
		} else {
			items = append(items, item)
		}
	}
	if _, err := d.Token(); err != nil {
		return none, err
	}
	switch {
	case !object:
		return collect(kindList, items), nil
	case len(keys) == 1 && keys[0] == timeKey:
		t, err := time.Parse(time.RFC3339, items[0].s)
		return Time(t), err
	}
	return Map(keys, items), nil
}
