package admin

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/preface/preface/config"
	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/keeper"
)

// The API's bodies, besides [keeper.Export].
type (
	// Value sets one fact.
	Value struct {
		Value string `json:"value"`
	}
	// Profile is a user's stored facts.
	Profile struct {
		Profile keeper.Facts `json:"profile"`
	}
	// Episodes are to be added.
	Episodes struct {
		Episodes []memory.Episode `json:"episodes"`
	}
	// Added holds the ids of added episodes, in their order.
	Added struct {
		IDs []string `json:"ids"`
	}
	// Recalled holds episodes, best first.
	Recalled struct {
		Episodes []Hit `json:"episodes"`
	}
	// A Hit's score compares only with those of the same search.
	Hit struct {
		memory.Episode
		Score float64 `json:"score"`
	}
)

const defaultRecall = 10

func (c call) export() error {
	x, err := c.keeper.Export(c.r.Context(), c.user)
	if err == nil {
		respond(c.w, http.StatusOK, x)
	}
	return err
}

func (c call) restore() error {
	x, err := readBody[keeper.Export](c.w, c.r)
	if err != nil {
		return err
	}
	return c.done(c.keeper.Import(c.r.Context(), c.user, x))
}

func (c call) forget() error { return c.done(c.keeper.Forget(c.r.Context(), c.user)) }

func (c call) profile() error {
	p, err := c.keeper.Profile(c.r.Context(), c.user)
	if err == nil {
		respond(c.w, http.StatusOK, Profile{keeper.FactsOf(p)})
	}
	return err
}

func (c call) setFact() error {
	body, err := readBody[Value](c.w, c.r)
	if err != nil {
		return err
	}
	return c.done(c.keeper.SetProfile(c.r.Context(), c.user, memory.Fact{Key: c.name, Value: body.Value}))
}

func (c call) deleteFact() error {
	found, err := c.keeper.DeleteProfile(c.r.Context(), c.user, c.name)
	if err == nil && !found {
		err = &Error{http.StatusNotFound, "not_found", "the user's profile has no such key"}
	}
	return c.done(err)
}

func (c call) addEpisodes() error {
	body, err := readBody[Episodes](c.w, c.r)
	if err != nil {
		return err
	}
	if body.Episodes == nil {
		return badRequest(`the body has no "episodes"`)
	}
	ids, err := c.keeper.AddEpisodes(c.r.Context(), c.user, body.Episodes)
	if err == nil {
		respond(c.w, http.StatusOK, Added{ids})
	}
	return err
}

func (c call) deleteEpisode() error {
	found, err := c.keeper.DeleteEpisode(c.r.Context(), c.user, c.name)
	if err == nil && !found {
		err = &Error{http.StatusNotFound, "not_found", "the user has no episode with this id"}
	}
	return c.done(err)
}

func (c call) recall() (err error) {
	text, k := c.query.Get("q"), defaultRecall
	if strings.TrimSpace(text) == "" {
		return badRequest("q is missing or empty")
	}
	if given := c.query.Get("k"); given != "" {
		if k, err = strconv.Atoi(given); err != nil || k < 1 || k > config.MaxRecall {
			return badRequest("k must be a whole number from 1 to %d", config.MaxRecall)
		}
	}
	hits, err := c.keeper.Recall(c.r.Context(), c.user, text, k)
	if err != nil {
		return err
	}
	recalled := Recalled{make([]Hit, len(hits))}
	for i, h := range hits {
		recalled.Episodes[i] = Hit{h.Episode, h.Score}
	}
	respond(c.w, http.StatusOK, recalled)
	return nil
}

// done answers a call that has nothing to say but that it worked.
func (c call) done(err error) error {
	if err == nil {
		c.w.WriteHeader(http.StatusNoContent)
	}
	return err
}
