package e2e

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
)

func newOpenAI(j job, transport *http.Client) openai.Client {
	return openai.NewClient(option.WithBaseURL(j.URL+"/v1"), option.WithAPIKey(j.Key), option.WithHTTPClient(transport), option.WithMaxRetries(0))
}

func openAIError(err error) *apiError {
	if e, ok := errors.AsType[*openai.Error](err); ok {
		return &apiError{e.StatusCode, e.Message}
	}
	return nil
}

func openAIChat(j job, transport *http.Client) asker {
	sdk := newOpenAI(j, transport)
	params := openai.ChatCompletionNewParams{
		Model: model, MaxCompletionTokens: openai.Int(maxTokens),
		Messages: make([]openai.ChatCompletionMessageParamUnion, 1),
	}
	if j.Tool.Name != "" {
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: j.Tool.Name, Parameters: j.Tool.Schema}))
	}
	complete := func(ctx context.Context) (*openai.ChatCompletion, error) {
		if !j.Stream {
			return sdk.Chat.Completions.New(ctx, params)
		}
		stream := sdk.Chat.Completions.NewStreaming(ctx, params)
		defer stream.Close()
		var acc openai.ChatCompletionAccumulator
		for stream.Next() {
			if len(stream.Current().Choices) == 0 {
				return nil, errors.New("got a usage chunk without asking for one")
			}
			if !acc.AddChunk(stream.Current()) {
				return nil, errors.New("the accumulator refused a chunk")
			}
		}
		return &acc.ChatCompletion, stream.Err()
	}
	return func(ctx context.Context, turn userTurn) (string, error) {
		params.Messages[0] = openai.SystemMessage(turn.System)
		params.Messages = append(params.Messages, openai.UserMessage(turn.Question))
		for {
			completion, err := complete(ctx)
			if err != nil {
				return "", err
			}
			message := completion.Choices[0].Message
			params.Messages = append(params.Messages, message.ToParam())
			for _, call := range message.ToolCalls {
				params.Messages = append(params.Messages, openai.ToolMessage(j.Tool.Result, call.ID))
			}
			if len(message.ToolCalls) == 0 {
				return message.Content, nil
			}
		}
	}
}

// A history is how a Responses client gives what came before.
type history int

const (
	resent     history = iota
	referenced         // stored messages and reasoning go by item_reference, as in the Vercel AI SDK
	continued          // by previous_response_id
)

func openAIResponses(h history) opener {
	return func(j job, transport *http.Client) asker {
		sdk := newOpenAI(j, transport)
		params := responses.ResponseNewParams{Model: model, MaxOutputTokens: openai.Int(maxTokens), Store: openai.Bool(h != resent)}
		if j.Tool.Name != "" {
			params.Tools = append(params.Tools, responses.ToolParamOfFunction(j.Tool.Name, j.Tool.Schema, false))
		}
		input := &params.Input.OfInputItemList
		return func(ctx context.Context, turn userTurn) (string, error) {
			params.Instructions = openai.String(turn.System)
			*input = append(*input, responses.ResponseInputItemParamOfMessage(turn.Question, responses.EasyInputMessageRoleUser))
			for {
				response, err := respond(ctx, &sdk, params, j.Stream)
				if err != nil {
					return "", err
				}
				said, results := answerCalls(response, j.Tool.Result)
				for i, item := range response.Output {
					if h == referenced && item.Type != "function_call" {
						said[i] = responses.ResponseInputItemParamOfItemReference(item.ID)
					}
				}
				if h == continued {
					params.PreviousResponseID, *input = openai.String(response.ID), results
				} else {
					*input = slices.Concat(*input, said, results)
				}
				if len(results) == 0 {
					return response.OutputText(), nil
				}
			}
		}
	}
}

func respond(ctx context.Context, sdk *openai.Client, params responses.ResponseNewParams, streamed bool) (*responses.Response, error) {
	if !streamed {
		return sdk.Responses.New(ctx, params)
	}
	stream := sdk.Responses.NewStreaming(ctx, params)
	defer stream.Close()
	var deltas string
	var response responses.Response
	for stream.Next() {
		switch event := stream.Current(); event.Type {
		case "response.output_text.delta":
			deltas += event.Delta
		case "response.completed":
			response = event.Response
		}
	}
	if stream.Err() == nil && (response.ID == "" || deltas != response.OutputText()) {
		return nil, errors.New("the stream did not complete with the text of its deltas")
	}
	return &response, stream.Err()
}

// answerCalls returns a response as input, and a result for each of its calls.
func answerCalls(response *responses.Response, result string) (said, results responses.ResponseInputParam) {
	for _, item := range response.Output {
		switch item := item.AsAny().(type) {
		case responses.ResponseReasoningItem:
			said = append(said, responses.ResponseInputItemUnionParam{OfReasoning: new(item.ToParam())})
		case responses.ResponseOutputMessage:
			said = append(said, responses.ResponseInputItemUnionParam{OfOutputMessage: new(item.ToParam())})
		case responses.ResponseFunctionToolCall:
			said = append(said, responses.ResponseInputItemUnionParam{OfFunctionCall: new(item.ToParam())})
			output := responses.ResponseInputItemParamOfFunctionCallOutput(result)
			output.OfFunctionCallOutput.CallID = openai.String(item.CallID)
			results = append(results, output)
		}
	}
	return said, results
}
