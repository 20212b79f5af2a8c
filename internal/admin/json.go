package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/preface/preface/memory/keeper"
)

// MaxBody is the largest request body, in bytes.
const MaxBody = 64 << 20

// An Error is a refusal. It travels as {"error": {"code", "message"}}.
type Error struct {
	Status  int    `json:"-"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

func badRequest(format string, args ...any) *Error {
	return &Error{http.StatusBadRequest, "invalid_request", fmt.Sprintf(format, args...)}
}

// fail is the one place where a failure becomes a response.
func fail(w http.ResponseWriter, err error) {
	refusal, ok := errors.AsType[*Error](err)
	input, isInput := errors.AsType[*keeper.InputError](err)
	switch {
	case ok:
	case isInput && input.TooLarge:
		refusal = &Error{http.StatusRequestEntityTooLarge, "too_large", err.Error()}
	case isInput:
		refusal = badRequest("%v", err)
	default:
		refusal = &Error{http.StatusServiceUnavailable, "store_failed", err.Error()}
	}
	respond(w, refusal.Status, map[string]*Error{"error": refusal})
}

func respond[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body) // only a caller who has left makes it fail
}

// readBody reads r's JSON, whatever its Content-Type says.
func readBody[T any](w http.ResponseWriter, r *http.Request) (body T, err error) {
	tooLarge := &Error{http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf("the body is larger than %d MiB; send it in parts", MaxBody>>20)}
	if r.ContentLength > MaxBody {
		return body, tooLarge
	}
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBody))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return body, tooLarge
	}
	if err == nil {
		body, err = Decode[T](bytes.TrimPrefix(data, []byte("\uFEFF")))
	}
	if err != nil {
		return body, badRequest("the body cannot be read: %v", err)
	}
	return body, nil
}

// Decode reads one JSON object that has no field beyond T's. Its errors speak
// of the JSON, not of T, and quote no value.
func Decode[T any](data []byte) (v T, err error) {
	if !utf8.Valid(data) { // the decoder would put U+FFFD in the text
		return v, errors.New("it is not UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&v); err == nil {
		if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
			err = errors.New("more follows the JSON object")
		}
		return v, err
	}
	wrong, isWrong := errors.AsType[*json.UnmarshalTypeError](err)
	syntax, isSyntax := errors.AsType[*json.SyntaxError](err)
	_, isTime := errors.AsType[*time.ParseError](err)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("it ends before a whole JSON object")
	case isSyntax:
		err = fmt.Errorf("it is not JSON at byte %d", syntax.Offset)
	case isTime, strings.HasPrefix(err.Error(), "Time."):
		err = errors.New(`a time must be RFC 3339, such as "2026-05-08T13:56:00Z"`)
	case isWrong && wrong.Field == "":
		err = errors.New("it must be a JSON object")
	case isWrong:
		kinds := map[reflect.Kind]string{reflect.String: "a string", reflect.Slice: "an array", reflect.Map: "an object", reflect.Struct: "an object"}
		field := wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:]
		err = fmt.Errorf("%q has a JSON %s where %s belongs", field, wrong.Value, kinds[wrong.Type.Kind()])
	default:
		err = fmt.Errorf("%.80s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return v, err
}
