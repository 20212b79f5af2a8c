package rewrite

import (
	"context"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
	"github.com/preface/preface/memory"
)

// Preview is what a request would become as the first that preface sees of its conversation.
type Preview struct {
	*Exchange
	// System is the system prompt, which Segments divides into layers.
	System   string
	Segments []inject.Segment
	Note     string
}

// emptyTurns are the least request of each API: one user message with nothing in it.
var emptyTurns = map[*inject.API]string{
	inject.Responses: `{"input":""}`,
	inject.Gemini:    `{"contents":[{"parts":[]}]}`,
}

const emptyMessages = `{"messages":[{"role":"user","content":""}]}`

// Preview rewrites in without the Rewriter's ledger, but with its Keeper, and stores
// nothing. With no body, it shows the prompt alone.
func (r *Rewriter) Preview(cfg *config.Config, in *Incoming) (*Preview, error) {
	request := *in
	if in.Body == nil {
		request.Body = []byte(emptyMessages)
		if body, ok := emptyTurns[in.Endpoint.API]; ok {
			request.Body = []byte(body)
		}
	}
	p := &Preview{}
	fresh := New(memory.NewLedger(memory.NewVolatile()))
	fresh.Keeper = r.Keeper
	x, err := fresh.inspect(context.Background(), cfg, &request, func(req *inject.Request) {
		p.System, p.Segments, p.Note = req.System(), req.Segments(), req.Note()
	})
	if err != nil {
		return nil, err
	}
	p.Exchange, x.visit = x, nil
	if in.Body == nil {
		made, total := x.Sizes[inject.LayerMessages].Bytes, x.Sizes[inject.LayerTotal].Bytes
		x.Sizes[inject.LayerMessages] = inject.Size{}
		x.Sizes[inject.LayerTotal] = inject.Size{Bytes: total - made, Tokens: inject.EstimateTokens(total - made)}
	}
	return p, nil
}
