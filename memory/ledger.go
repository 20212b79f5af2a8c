package memory

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/preface/preface/inject"
)

// A Ledger remembers what preface added to each conversation, so that it can
// add the same again when the client resends its history without it.
//
// An entry is filed under the conversation's content up to and including the
// reply that its request got. The Ledger is safe for concurrent use.
type Ledger struct {
	store  Store
	shared bool
	// vault, if known, says which episodes have outlived their retention.
	vault      Vault
	afterErase atomic.Pointer[func(User)]
	// writing makes the comparison with an existing entry and the write one step.
	writing [64]sync.Mutex

	threads threads
	// serial starts at the clock, above those of the threads that an earlier process left.
	serial  atomic.Uint64
	mu      sync.Mutex
	prompts map[string]*inject.Prompt // by version

	// prefixes holds recent prompts' units. quiet holds the keys of replies that
	// needed no entry, or whose entry the store refused: an entry that turns up
	// under one is another caller's.
	// They come last, so that the collector does not walk them.
	prefixes, quiet table
}

// NewLedger returns a Ledger that owns s.
func NewLedger(s Store) *Ledger {
	l := &Ledger{store: s, shared: s.Shared()}
	l.serial.Store(uint64(time.Now().UnixMicro()))
	l.restore()
	return l
}

// Close saves what the next process needs to explain breaks, and closes the store.
func (l *Ledger) Close() error { return errors.Join(l.save(), l.store.Close()) }

// Shared reports whether the store is one that replicas share, across the network.
func (l *Ledger) Shared() bool { return l.shared }

// Probe makes one small read, to see whether the store answers.
func (l *Ledger) Probe(ctx context.Context) error {
	_, err := l.store.Get(ctx, []Key{{}})
	return err
}

// A Caller is whose conversation a request belongs to.
type Caller struct {
	Tenant, Route, User, Conversation string
	Credential                        []byte
}

// named reports whether the caller has an id. Without one, everyone with the same credential shares a scope.
func (c *Caller) named() bool { return c.User != "" || c.Conversation != "" }

func (c *Caller) scope(api *inject.API) [16]byte {
	credential := c.Credential
	if c.named() {
		// Keys and login tokens rotate during a conversation.
		credential = nil
	}
	return digest(credential, c.Tenant, c.Route, api.Name, c.User, c.Conversation)
}

func (c *Caller) owner() [16]byte { return User{c.Tenant, c.User}.Owner() }

// latestPin stands for a conversation id's most recent pin. An id alone may be
// guessed or reused, and no content vouches for this pin, so the credential does.
func (c *Caller) latestPin() inject.Chain {
	if c.User != "" {
		return inject.ChainOf("latest", "")
	}
	return digest(c.Credential, "latest")
}

func digest(last []byte, fields ...string) [16]byte {
	b := make([]byte, 0, 512)
	for _, f := range fields {
		b = append(binary.AppendUvarint(b, uint64(len(f))), f...)
	}
	sum := sha256.Sum256(append(b, last...))
	return [16]byte(sum[:16])
}

// maxPrompts bounds the earlier prompt versions that stay compiled.
const maxPrompts = 64

// prompt returns an earlier version, or nil if the store no longer has it.
func (l *Ledger) prompt(ctx context.Context, version string) (*inject.Prompt, error) {
	l.mu.Lock()
	p := l.prompts[version]
	l.mu.Unlock()
	if p != nil {
		return p, nil
	}
	source, err := l.store.Version(ctx, version)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read prompt version %s: %w", version, err)
	}
	if p, err = inject.Restore(version, source); err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.prompts == nil || len(l.prompts) >= maxPrompts {
		l.prompts = map[string]*inject.Prompt{}
	}
	l.prompts[version] = p
	return p, nil
}
