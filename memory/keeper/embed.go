package keeper

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/preface/preface/config"
	"github.com/preface/preface/memory"
)

const (
	embedBatch     = 32
	maxEmbedded    = 2000 // characters of one text
	maxEmbedsReply = 32 << 20
	// nearCount is far more than is shown: the ranking learns from the last
	// ones what an unrelated episode measures.
	nearCount = 2 * config.MaxRecall
	// nearWait is the wait for a message's vector when the caller sets no deadline.
	nearWait = 2 * time.Second
	// embedRest is how long recall goes by words alone after the endpoint failed.
	embedRest = 5 * time.Second
	// embedPoll finds what another replica left unembedded.
	embedPoll = time.Minute
)

var embeddingsClient = &http.Client{
	Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// statusError is the endpoint's refusal. Its body is left out: it may quote the input.
type statusError int

func (s statusError) Error() string {
	return fmt.Sprintf("the embeddings endpoint answered %d", int(s))
}

// blamesInput reports whether a shorter input might pass. llama.cpp answers
// 500 to one that is longer than its batch.
func blamesInput(err error) bool {
	status, _ := errors.AsType[statusError](err)
	return slices.Contains([]statusError{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity, http.StatusInternalServerError}, status)
}

// embed returns one vector for each text.
func embed(ctx context.Context, e *config.Embeddings, texts ...string) ([][]float32, error) {
	body, err := json.Marshal(struct {
		Model string   `json:"model"`
		Input []string `json:"input"`
	}{e.Model, texts})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.URL.String(), bytes.NewReader(body))
	if err != nil {
		return nil, withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	if e.APIKey != "" {
		request.Header.Set("Authorization", "Bearer "+string(e.APIKey))
	}
	response, err := embeddingsClient.Do(request)
	if err != nil {
		return nil, withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, statusError(response.StatusCode)
	}
	type item struct {
		Index     int
		Embedding []float32
	}
	var reply struct{ Data []item }
	if err := json.NewDecoder(io.LimitReader(response.Body, maxEmbedsReply)).Decode(&reply); err != nil {
		return nil, fmt.Errorf("read the embeddings: %w", err)
	}
	// Stable, for servers that number nothing.
	slices.SortStableFunc(reply.Data, func(a, b item) int { return a.Index - b.Index })
	vectors := make([][]float32, len(reply.Data))
	for i, d := range reply.Data {
		vectors[i] = d.Embedding
	}
	return vectors, memory.CheckVectors(len(texts), vectors...)
}

// withoutURL drops the URL, which may hold a key, from a client's error.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("reach the embeddings endpoint: %w", e.Err)
	}
	return err
}

// embedFitting embeds as much of text as the model takes. Limits differ and no
// API tells them, so it halves the text until it passes.
func embedFitting(ctx context.Context, e *config.Embeddings, text string) ([]float32, error) {
	for {
		vectors, err := embed(ctx, e, text)
		if err == nil {
			return vectors[0], nil
		}
		n := utf8.RuneCountInString(text)
		if !blamesInput(err) || n < 2 {
			return nil, err
		}
		text = clip(text, n/2)
	}
}

// near returns u's episodes nearest to text, or nothing if that fails or would
// take more than half of the time that ctx has left.
func (k *Keeper) near(caller context.Context, e *config.Embeddings, u memory.User, text string) []memory.Match {
	if time.Now().UnixNano() < k.embedAfter.Load() {
		return nil
	}
	wait := nearWait
	if deadline, ok := caller.Deadline(); ok {
		wait = min(wait, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(caller, wait)
	defer cancel()
	var matches []memory.Match
	vector, err := embedFitting(ctx, e, Redact(clip(text, maxEmbedded)))
	if err == nil {
		matches, err = k.vault.Nearest(ctx, u, e.Model, vector, nearCount)
	}
	if err != nil && caller.Err() == nil {
		now := time.Now()
		if k.embedAfter.Swap(now.Add(embedRest).UnixNano()) < now.UnixNano() {
			k.warn("recalling by words alone for now", err)
		}
	}
	return matches
}

// embedAll gives episodes vectors from the configured model until the keeper closes.
func (k *Keeper) embedAll() {
	backoff := time.Second
	for open := true; open; {
		n, err := k.embedSome()
		switch {
		case err != nil:
			k.warn("cannot embed episodes; they are recalled by their words meanwhile", err)
			open, backoff = k.pause(backoff, nil), min(2*backoff, embedPoll)
		case n == 0:
			open = k.pause(embedPoll, k.unembedded)
		default:
			backoff = time.Second
		}
	}
}

func (k *Keeper) embedSome() (int, error) {
	e := k.cfg.Load().Embeddings
	if e == nil {
		return 0, nil
	}
	ctx, cancel := context.WithTimeout(k.life, 5*backgroundLimit) // a local model may run on a CPU
	defer cancel()
	pending, err := k.vault.Unembedded(ctx, e.Model, embedBatch)
	if err != nil || len(pending) == 0 {
		return 0, err
	}
	texts := make([]string, len(pending))
	for i, p := range pending {
		texts[i] = clip(p.Episode.Text, maxEmbedded)
	}
	vectors, err := embed(ctx, e, texts...)
	if blamesInput(err) { // one text must not hold up the rest for ever
		vectors = make([][]float32, len(texts))
		for i, text := range texts {
			if vectors[i], err = embedFitting(ctx, e, text); err != nil {
				break
			}
		}
	}
	if err != nil {
		return 0, err
	}
	return len(pending), k.vault.SetVectors(ctx, e.Model, pending, vectors)
}
