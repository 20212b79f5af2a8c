package e2e

import (
	"context"
	"errors"
	"net/http"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/toolrunner"
)

func newAnthropic(j job, transport *http.Client) anthropic.Client {
	return anthropic.NewClient(option.WithoutEnvironmentDefaults(),
		option.WithBaseURL(j.URL), option.WithAPIKey(j.Key), option.WithHTTPClient(transport), option.WithMaxRetries(0))
}

func anthropicError(err error) *apiError {
	if e, ok := errors.AsType[*anthropic.Error](err); ok {
		return &apiError{e.StatusCode, e.Message}
	}
	return nil
}

func anthropicMessages(j job, transport *http.Client) asker {
	sdk := newAnthropic(j, transport)
	params := anthropic.MessageNewParams{Model: model, MaxTokens: maxTokens, Tools: []anthropic.ToolUnionParam{
		{OfTool: &anthropic.ToolParam{Name: j.Tool.Name, InputSchema: anthropic.ToolInputSchemaParam{Properties: j.Tool.Schema["properties"]}}},
	}}
	send := func(ctx context.Context) (*anthropic.Message, error) {
		if !j.Stream {
			return sdk.Messages.New(ctx, params)
		}
		stream := sdk.Messages.NewStreaming(ctx, params)
		defer stream.Close()
		var message anthropic.Message
		for stream.Next() {
			if err := message.Accumulate(stream.Current()); err != nil {
				return nil, err
			}
		}
		return &message, stream.Err()
	}
	return func(ctx context.Context, turn userTurn) (string, error) {
		params.System = []anthropic.TextBlockParam{{Text: turn.System}}
		next := []anthropic.ContentBlockParamUnion{anthropic.NewTextBlock(turn.Question)}
		for {
			params.Messages = append(params.Messages, anthropic.NewUserMessage(next...))
			message, err := send(ctx)
			if err != nil {
				return "", err
			}
			params.Messages, next = append(params.Messages, message.ToParam()), nil
			var text string
			for _, block := range message.Content {
				if text += block.Text; block.Type == "tool_use" {
					next = append(next, anthropic.NewToolResultBlock(block.ID, j.Tool.Result, false))
				}
			}
			if next == nil {
				return text, nil
			}
		}
	}
}

// anthropicRunner takes each turn with a tool runner, which creates a thread
// from the history and continues it with the tool's result.
func anthropicRunner(j job, transport *http.Client) asker {
	sdk := newAnthropic(j, transport)
	type result = anthropic.BetaToolResultBlockParamContentUnion
	tools := []anthropic.BetaTool{toolrunner.NewBetaTool(j.Tool.Name, "", anthropic.BetaToolInputSchemaParam{Properties: j.Tool.Schema["properties"]},
		func(context.Context, struct{}) (result, error) {
			return result{OfText: &anthropic.BetaTextBlockParam{Text: j.Tool.Result}}, nil
		})}
	var params anthropic.BetaToolRunnerParams
	params.Model, params.MaxTokens = model, maxTokens
	run := func(ctx context.Context) (*anthropic.BetaMessage, error) {
		if !j.Stream {
			runner := sdk.Beta.Messages.NewToolRunner(tools, params)
			message, err := runner.RunToCompletion(ctx)
			params.Messages = runner.Messages()
			return message, err
		}
		runner := sdk.Beta.Messages.NewToolRunnerStreaming(tools, params)
		for events, err := range runner.AllStreaming(ctx) {
			if err != nil {
				return nil, err
			}
			for _, err := range events {
				if err != nil {
					return nil, err
				}
			}
		}
		params.Messages = runner.Messages()
		return runner.LastMessage(), runner.Err()
	}
	return func(ctx context.Context, turn userTurn) (text string, err error) {
		params.System = []anthropic.BetaTextBlockParam{{Text: turn.System}}
		params.Messages = append(params.Messages, anthropic.NewBetaUserMessage(anthropic.NewBetaTextBlock(turn.Question)))
		message, err := run(ctx)
		if err != nil {
			return "", err
		}
		for _, block := range message.Content {
			text += block.Text
		}
		return text, nil
	}
}
