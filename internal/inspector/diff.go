package inspector

import (
	"math"
	"net/http"
	"slices"
	"strconv"

	"github.com/preface/preface/inject"
)

// A difference is the first block of a request that is not as in the one before.
// A side is nil if it has no such block, and both are if the text is the same.
type difference struct {
	Before *excerpt `json:"before"`
	After  *excerpt `json:"after"`
}

type excerpt struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

func (i *Inspector) diff(call *http.Request) (d difference, err error) {
	serial, _ := strconv.ParseUint(call.PathValue("serial"), 10, 64)
	recent, texts := i.recent(), i.readTexts()
	var sides [2][]inject.Block
	var models [2]string
	for side := 1; side >= 0; side-- {
		at := slices.IndexFunc(recent, func(r request) bool { return r.Serial == serial })
		if at < 0 {
			return d, errGone
		}
		t := texts.get(call.Context(), recent[at].ticket)
		if t == nil {
			return d, refuse(http.StatusNotFound, "not_kept", "the text of these requests is not kept")
		}
		if models[side], sides[side], err = transcript(t.endpoint, t.body); err != nil {
			return d, err
		}
		serial = recent[at].Previous
	}
	if models[0] != models[1] {
		return difference{&excerpt{"model", models[0]}, &excerpt{"model", models[1]}}, nil
	}
	return firstDifference(sides[0], sides[1]), nil
}

// transcript reads a body that has passed the limits once already, and may have grown since.
func transcript(e inject.Endpoint, body []byte) (model string, blocks []inject.Block, err error) {
	r, err := inject.Read(e, body, inject.Limits{Body: len(body), Depth: math.MaxInt32})
	if err != nil {
		return "", nil, err
	}
	defer r.Release()
	return r.Model, r.Transcript(), nil
}

func firstDifference(before, after []inject.Block) difference {
	for _, layer := range []inject.Layer{inject.LayerToolDefinitions, inject.LayerClient, inject.LayerMessages} {
		was, is := ofLayer(before, layer), ofLayer(after, layer)
		for len(was) > 0 && len(is) > 0 && was[0] == is[0] {
			was, is = was[1:], is[1:]
		}
		// More messages are an append, but more tools are a change.
		if len(was) > 0 || len(is) > 0 && layer != inject.LayerMessages {
			return difference{firstOf(was), firstOf(is)}
		}
	}
	return difference{}
}

func ofLayer(blocks []inject.Block, layer inject.Layer) []inject.Block {
	return slices.DeleteFunc(slices.Clone(blocks), func(b inject.Block) bool { return b.Layer != layer })
}

func firstOf(blocks []inject.Block) *excerpt {
	if len(blocks) == 0 {
		return nil
	}
	return &excerpt{title(blocks[0]), blocks[0].Text}
}

func title(b inject.Block) string {
	if b.Layer == inject.LayerToolDefinitions {
		return "tool definition " + b.Name
	}
	return b.Name
}
