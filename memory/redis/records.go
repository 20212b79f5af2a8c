package redis

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/preface/preface/memory"
)

// A value is the owner, the time of use in Unix seconds and the data, at these offsets.
const (
	usedAt = 16
	dataAt = 24
)

// readBatch bounds the records in one command when an owner's are read.
const readBatch = 500

var errDamaged = errors.New("a record is damaged")

func recordKey(key memory.Key) string { return recordPrefix + hex.EncodeToString(key[:]) }
func ownerKey(owner [16]byte) string  { return ownerPrefix + hex.EncodeToString(owner[:]) }

// write stores a record and lists it under its owner, if it has one. It deletes
// a record with no time left. It returns 0 if the condition was not met.
//
// KEYS are the record's and its owner's. ARGV are the value, the seconds it has
// left, its time of use, the time of use that has expired by now, and, as a
// condition, the data that the record must have.
var write = redis.NewScript(`
	if ARGV[5] and redis.call('GETRANGE', KEYS[1], 24, -1) ~= ARGV[5] then return 0 end
	local left = tonumber(ARGV[2])
	if left <= 0 then
		redis.call('DEL', KEYS[1])
		if KEYS[2] then redis.call('ZREM', KEYS[2], KEYS[1]) end
		return 1
	end
	if KEYS[2] then
		redis.call('ZADD', KEYS[2], ARGV[3], KEYS[1])
		redis.call('ZREMRANGEBYSCORE', KEYS[2], '-inf', ARGV[4])
		if redis.call('TTL', KEYS[2]) <= left then redis.call('EXPIRE', KEYS[2], left + 1) end
	end
	redis.call('SET', KEYS[1], ARGV[1], 'EX', left)
	return 1`)

// arguments returns write's for r, without a condition.
func (s *Store) arguments(r memory.Record) (keys []string, args []any) {
	now := time.Now()
	if r.Used.IsZero() {
		r.Used = now
	}
	keys = []string{recordKey(r.Key)}
	if r.Owner != [16]byte{} {
		keys = append(keys, ownerKey(r.Owner))
	}
	used, expired := r.Used.Unix(), now.Unix()-s.life.Record
	value := slices.Concat(r.Owner[:], binary.BigEndian.AppendUint64(nil, uint64(used)), r.Data)
	// A replica whose clock runs ahead must not unlist records that still exist.
	return keys, []any{value, used - expired, used, expired - s.life.Record}
}

// Put implements [memory.Store].
func (s *Store) Put(ctx context.Context, r memory.Record) error {
	keys, args := s.arguments(r)
	return s.link.Do(ctx, func(ctx context.Context) error { return write.Run(ctx, s.client, keys, args...).Err() })
}

// PutIf implements [memory.Store].
func (s *Store) PutIf(ctx context.Context, r memory.Record, old []byte) (put bool, err error) {
	keys, args := s.arguments(r)
	err = s.link.Do(ctx, func(ctx context.Context) error {
		put, err = write.Run(ctx, s.client, keys, append(args, old)...).Bool()
		return err
	})
	return put, err
}

// A swap replaces a record if its data is still old.
type swap struct {
	memory.Record
	old []byte
}

// swap makes all the swaps in one round trip, and returns the keys of those that came too late.
func (s *Store) swap(ctx context.Context, swaps []swap) (late []memory.Key, _ error) {
	if len(swaps) == 0 {
		return nil, nil
	}
	pipe := s.client.Pipeline()
	write.Load(ctx, pipe)
	results := make([]*redis.Cmd, len(swaps))
	for i, w := range swaps {
		keys, args := s.arguments(w.Record)
		results[i] = write.EvalSha(ctx, pipe, keys, append(args, w.old)...)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, err
	}
	for i, result := range results {
		if done, _ := result.Bool(); !done {
			late = append(late, swaps[i].Key)
		}
	}
	return late, nil
}

// read returns the records that exist among keys.
func (s *Store) read(ctx context.Context, keys []memory.Key) (found []memory.Record, _ error) {
	if len(keys) == 0 {
		return nil, nil
	}
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = recordKey(key)
	}
	values, err := s.client.MGet(ctx, names...).Result()
	for i, value := range values {
		text, exists := value.(string)
		if !exists {
			continue
		}
		if len(text) < dataAt {
			return nil, errDamaged
		}
		b := []byte(text)
		used := time.Unix(int64(binary.BigEndian.Uint64(b[usedAt:])), 0)
		found = append(found, memory.Record{Key: keys[i], Owner: [16]byte(b), Used: used, Data: b[dataAt:]})
	}
	return found, err
}

// Get implements [memory.Store].
func (s *Store) Get(ctx context.Context, keys []memory.Key) (found []memory.Record, err error) {
	err = s.link.Do(ctx, func(ctx context.Context) error {
		found, err = s.read(ctx, keys)
		var due []swap
		now := time.Now()
		for _, r := range found {
			if now.Unix()-r.Used.Unix() >= s.life.Refresh {
				r.Used = now
				due = append(due, swap{r, r.Data})
			}
		}
		_, _ = s.swap(ctx, due) // if this fails, the use is noted at the next read
		return err
	})
	return found, err
}

// listed returns the keys in owner's list. Some may have expired, or be another's by now.
func (s *Store) listed(ctx context.Context, owner [16]byte) ([]memory.Key, error) {
	names, err := s.client.ZRange(ctx, ownerKey(owner), 0, -1).Result()
	keys := make([]memory.Key, len(names))
	for i, name := range names {
		key, err := hex.DecodeString(name[min(len(name), len(recordPrefix)):])
		if err != nil || len(key) != len(keys[i]) {
			return nil, errDamaged
		}
		keys[i] = memory.Key(key)
	}
	return keys, err
}

// eachOwned calls f with owner's records, a batch at a time. f returns the keys that it wants again.
func (s *Store) eachOwned(ctx context.Context, owner [16]byte, f func(context.Context, []memory.Record) ([]memory.Key, error)) error {
	return s.link.Do(ctx, func(ctx context.Context) error {
		keys, err := s.listed(ctx, owner)
		for err == nil && len(keys) > 0 {
			n := min(len(keys), readBatch)
			var records []memory.Record
			if records, err = s.read(ctx, keys[:n]); err != nil {
				break
			}
			var again []memory.Key
			again, err = f(ctx, slices.DeleteFunc(records, func(r memory.Record) bool { return r.Owner != owner }))
			keys = append(keys[n:], again...)
		}
		return err
	})
}

// Owned implements [memory.Store].
func (s *Store) Owned(ctx context.Context, owner [16]byte) (found []memory.Record, err error) {
	err = s.eachOwned(ctx, owner, func(_ context.Context, records []memory.Record) ([]memory.Key, error) {
		found = append(found, records...)
		return nil, nil
	})
	return found, err
}

// Scrub implements [memory.Store]. It is as durable as the server makes any write.
func (s *Store) Scrub(ctx context.Context, owner [16]byte, edit func(memory.Record) []byte) error {
	return s.eachOwned(ctx, owner, func(ctx context.Context, records []memory.Record) ([]memory.Key, error) {
		swaps := make([]swap, len(records))
		for i, r := range records {
			w := swap{r, r.Data}
			if w.Data = edit(r); w.Data == nil {
				w.Used = time.Unix(0, 0) // long expired
			}
			swaps[i] = w
		}
		return s.swap(ctx, swaps)
	})
}
