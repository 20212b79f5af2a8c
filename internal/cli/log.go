package cli

import (
	"context"
	"io"
	"log/slog"
	"net/http"

	"github.com/preface/preface/config"
)

func newLogger(w io.Writer, l config.Log) *slog.Logger {
	options := &slog.HandlerOptions{Level: l.Level}
	if !l.JSON || l.Auto && isTerminal(w) {
		return slog.New(slog.NewTextHandler(w, options))
	}
	return slog.New(slog.NewJSONHandler(w, options))
}

// guestLogger logs to a screen that belongs to another program: only real
// problems, as text, unless the config asks for debug or for JSON.
func guestLogger(w io.Writer, l config.Log) *slog.Logger {
	l.JSON = l.JSON && !l.Auto
	if l.Level < slog.LevelInfo {
		return newLogger(w, l)
	}
	l.Level = max(l.Level, slog.LevelWarn)
	return slog.New(withoutRefusals{newLogger(w, l).Handler()})
}

// withoutRefusals drops the lines about 4xx replies. The program has the reply,
// and some are routine: Codex tries a WebSocket before each session.
type withoutRefusals struct{ slog.Handler }

func (h withoutRefusals) Handle(ctx context.Context, r slog.Record) error {
	for a := range r.Attrs {
		if a.Key == "status" && a.Value.Kind() == slog.KindInt64 &&
			http.StatusBadRequest <= a.Value.Int64() && a.Value.Int64() < http.StatusInternalServerError {
			return nil
		}
	}
	return h.Handler.Handle(ctx, r)
}
