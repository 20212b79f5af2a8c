// Package redis keeps a [memory.Store] in one Redis server, for any number of
// replicas. Its keys start with "preface:", and Redis expires them.
//
// A record is a string: its owner, its time of use and its data. A sorted set
// for each owner lists their records by time of use. Redis Cluster is not supported.
package redis

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/internal/life"
	"github.com/preface/preface/memory/internal/remote"
)

// Options configure a Store. The zero value is usable.
type Options struct {
	// Expire is how long a record lives without use: 30 days if zero.
	Expire time.Duration
	// OnError, if set, hears of outages, at most once a minute.
	OnError func(error)
}

// schema is the version of the layout of keys and values.
const schema = 1

const (
	schemaKey     = "preface:schema"
	snapshotKey   = "preface:snapshot"
	versionPrefix = "preface:version:"
	recordPrefix  = "preface:record:"
	ownerPrefix   = "preface:owner:"
)

// A Store is a [memory.Store] in Redis. It caches no records.
type Store struct {
	client   *redis.Client
	link     *remote.Link
	life     life.Span
	versions remote.Versions
	close    func() error
}

var _ memory.Store = (*Store)(nil)

// silence stops the client from printing to stderr what its errors say too.
var silence = sync.OnceFunc(logging.Disable)

// Open returns the store at url. A server that is down is no error: calls fail
// until it is up. One that refuses the credentials, or has a newer schema, is.
func Open(ctx context.Context, url string, o Options) (*Store, error) {
	cfg, err := redis.ParseURL(url)
	// A # can only be part of a password, whose start would be taken for the port.
	if err != nil || strings.Contains(url, "#") {
		// The cause quotes the URL, or a part that may be the password.
		return nil, errors.New("the Redis URL is not valid: write it as redis://user:password@host:6379/0 (rediss:// for TLS), " +
			"percent-encode the password, and check its options")
	}
	silence()
	cfg.ContextTimeoutEnabled = true
	// A conditional write that is sent twice would report that it lost.
	cfg.MaxRetries, cfg.DialerRetries = -1, 1
	if cfg.DialTimeout == 0 {
		cfg.DialTimeout = remote.Patience
	}
	cfg.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	s := &Store{client: redis.NewClient(cfg), life: life.Of(o.Expire)}
	s.close = sync.OnceValue(s.client.Close)
	s.link, err = remote.Connect(ctx, remote.Server{
		Name:    "Redis at " + cfg.Addr,
		Ping:    func(ctx context.Context) error { return classify(s.client.Ping(ctx).Err()) },
		Migrate: func(ctx context.Context) error { return classify(s.migrate(ctx)) },
		OnError: o.OnError,
	})
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

// classify marks the errors that only the operator can mend.
func classify(err error) error {
	if redis.IsAuthError(err) || redis.IsPermissionError(err) || redis.HasErrorPrefix(err, "DB index") {
		return remote.Refuse(err)
	}
	return err
}

func (s *Store) migrate(ctx context.Context) error {
	// As a script, so that a server that forbids scripts fails here.
	found, err := s.client.Eval(ctx, `
		if redis.call('EXISTS', KEYS[1]) == 0 then redis.call('SET', KEYS[1], ARGV[1]) end
		return {redis.call('GET', KEYS[1]), redis.pcall('INFO', 'cluster')}`, []string{schemaKey}, schema).Slice()
	if err != nil {
		return err
	}
	if info, _ := found[len(found)-1].(string); strings.Contains(info, "cluster_enabled:1") {
		return remote.Refuse(errors.New("it is part of a cluster, which is not supported"))
	}
	text, _ := found[0].(string)
	if version, _ := strconv.Atoi(text); version != schema {
		return remote.Newer(version, schema)
	}
	return nil
}

// Close implements [memory.Store].
func (s *Store) Close() error {
	s.link.Close()
	return s.close()
}

// Shared implements [memory.Store].
func (s *Store) Shared() bool { return true }

func seconds(n int64) time.Duration { return time.Duration(n) * time.Second }

// value runs a command that returns one string. It returns nil if there is none.
func (s *Store) value(ctx context.Context, command func(context.Context) *redis.StringCmd) (data []byte, err error) {
	err = s.link.Do(ctx, func(ctx context.Context) error {
		text, err := command(ctx).Result()
		if err == nil {
			data = append([]byte{}, text...)
		} else if errors.Is(err, redis.Nil) {
			return nil
		}
		return err
	})
	return data, err
}

// Version implements [memory.Store].
func (s *Store) Version(ctx context.Context, id string) ([]byte, error) {
	source, err := s.value(ctx, func(ctx context.Context) *redis.StringCmd {
		return s.client.GetEx(ctx, versionPrefix+id, seconds(s.life.Version))
	})
	if err == nil && source == nil {
		err = memory.ErrNotFound
	}
	return source, err
}

// PutVersion implements [memory.Store].
func (s *Store) PutVersion(ctx context.Context, id string, source []byte) error {
	return s.versions.Put(ctx, s.link, s.life, id, func(ctx context.Context) error {
		return s.client.Set(ctx, versionPrefix+id, source, seconds(s.life.Version)).Err()
	})
}

// Snapshot implements [memory.Store]. Only one replica gets the snapshot.
func (s *Store) Snapshot(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, remote.Patience)
	defer cancel()
	return s.value(ctx, func(ctx context.Context) *redis.StringCmd { return s.client.GetDel(ctx, snapshotKey) })
}

// PutSnapshot implements [memory.Store].
func (s *Store) PutSnapshot(ctx context.Context, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, remote.Patience)
	defer cancel()
	return s.link.Do(ctx, func(ctx context.Context) error {
		return s.client.Set(ctx, snapshotKey, data, seconds(s.life.Record)).Err()
	})
}
