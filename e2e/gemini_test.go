package e2e

import (
	"context"
	"errors"
	"iter"
	"net/http"

	"google.golang.org/genai"
)

func geminiError(err error) *apiError {
	if e, ok := errors.AsType[genai.APIError](err); ok {
		return &apiError{e.Code, e.Message}
	}
	return nil
}

// geminiChat leaves the history to the SDK, which keeps each streamed chunk as a message of its own.
func geminiChat(j job, transport *http.Client) asker {
	var earlier []*genai.Content
	return func(ctx context.Context, turn userTurn) (string, error) {
		sdk, err := genai.NewClient(ctx, &genai.ClientConfig{
			Backend: genai.BackendGeminiAPI, APIKey: j.Key, HTTPClient: transport, HTTPOptions: genai.HTTPOptions{BaseURL: j.URL},
		})
		if err != nil {
			return "", err
		}
		chat, err := sdk.Chats.Create(ctx, model, &genai.GenerateContentConfig{
			SystemInstruction: genai.NewContentFromText(turn.System, genai.RoleUser),
			Tools:             []*genai.Tool{{FunctionDeclarations: []*genai.FunctionDeclaration{{Name: j.Tool.Name, ParametersJsonSchema: j.Tool.Schema}}}},
		}, earlier)
		if err != nil {
			return "", err
		}
		send := func(parts []*genai.Part) iter.Seq2[*genai.GenerateContentResponse, error] {
			if j.Stream {
				return chat.SendStream(ctx, parts...)
			}
			return func(yield func(*genai.GenerateContentResponse, error) bool) { yield(chat.Send(ctx, parts...)) }
		}
		for next := []*genai.Part{{Text: turn.Question}}; ; {
			var text string
			var results []*genai.Part
			for chunk, err := range send(next) {
				if err != nil {
					return "", err
				}
				for _, part := range chunk.Candidates[0].Content.Parts {
					if text += part.Text; part.FunctionCall != nil {
						results = append(results, genai.NewPartFromFunctionResponse(part.FunctionCall.Name, map[string]any{"output": j.Tool.Result}))
					}
				}
			}
			if next = results; next == nil {
				earlier = chat.History(true)
				return text, nil
			}
		}
	}
}
