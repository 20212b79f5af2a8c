package inject

import (
	"fmt"
	"net/http"

	"github.com/preface/preface/inject/reply"
	"github.com/preface/preface/inject/scan"
)

// API is one provider's wire format.
type API struct {
	Name  string
	Reply reply.Format

	shape *scan.Shape
	// read fills in the outline of the body in r.root.
	read func(r *Request) error
	// textPart opens a text part, up to its text.
	textPart string
	// noParts is set where content can only be a string.
	noParts bool
	// errorBody shapes an error from its message, already a JSON string.
	errorBody func(e *Error, message string) string
	// breakpoints is set where nothing is cached unless the request asks.
	breakpoints bool
	// attribution is set where the provider discards a system block that starts with Claude Code's attribution.
	attribution bool
}

// APIs lists every API that preface rewrites.
var APIs = []*API{Chat, Responses, Anthropic, Gemini, Ollama}

// Error is a refusal that is safe to show to the client.
type Error struct {
	Status  int
	Code    string
	Message string
}

func (e *Error) Error() string { return e.Message }

func badRequest(code, format string, args ...any) *Error {
	return &Error{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

// ErrorBody returns e in the shape of the API's own errors.
func (a *API) ErrorBody(e *Error) []byte {
	return []byte(a.errorBody(e, quote("preface: "+e.Message)) + "\n")
}

func quote(s string) string { return `"` + escape(s) + `"` }

func escape(s string) string { return string(scan.AppendEscaped(nil, []byte(s))) }

// errorType names a status in the words that OpenAI and Anthropic share.
func errorType(status int, server string) string {
	switch {
	case status == http.StatusUnauthorized:
		return "authentication_error"
	case status == http.StatusForbidden:
		return "permission_error"
	case status == http.StatusNotFound:
		return "not_found_error"
	case status >= http.StatusInternalServerError:
		return server
	}
	return "invalid_request_error"
}
