package cli

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
	"github.com/preface/preface/memory"
	"github.com/preface/preface/proxy/rewrite"
)

const userHeader = "X-Preface-User"

type renderCmd struct {
	promptFlags
	Request string   `arg:"" optional:"" placeholder:"REQUEST.json" help:"A request body, or - for standard input. Without one, the system prompt is printed."`
	Path    string   `default:"/v1/chat/completions" help:"The request's path, which selects the API and the route."`
	Header  []string `short:"H" sep:"none" placeholder:"'NAME: VALUE'" help:"A request header. Repeatable."`
	User    string   `placeholder:"ID" help:"The user whom the request is for, with their memory."`
	Data    string   `placeholder:"DIR" help:"The folder that has --user's memory [$PREFACE_DATA]."`
	Explain bool     `help:"Show the route, each layer's size, the note, and where the stable prefix ends."`
}

func (r *renderCmd) Run(c *console) error {
	f := r.flags()
	f.Offline, f.Data = true, r.Data
	cfg, err := config.Load(f, os.Getenv)
	if err != nil {
		return err
	}
	for _, w := range cfg.Warnings {
		c.warn("%s", w)
	}
	in, err := r.incoming(c, cfg)
	if err != nil {
		return err
	}
	ledger := memory.NewLedger(memory.NewVolatile())
	rewriter := rewrite.New(ledger)
	if r.User != "" {
		if rewriter.Keeper, err = readingKeeper(cfg, ledger); err != nil {
			return fmt.Errorf("cannot read the user's memory: %w", err)
		} else if rewriter.Keeper != nil {
			defer rewriter.Keeper.Close()
		}
	}
	p, err := rewriter.Preview(cfg, in)
	if refusal, ok := errors.AsType[*inject.Error](err); ok {
		return fmt.Errorf("as a request to %s, this would be refused with %d: %s", in.Path, refusal.Status, refusal.Message)
	} else if err != nil {
		return err
	}
	if p.StoreErr != nil {
		c.warn("shown without the user's memory: %v", p.StoreErr)
	}

	switch {
	case r.Explain:
		_, err = io.WriteString(c.stdout, explain(p, in))
	case in.Body != nil:
		_, err = c.stdout.Write(p.Body)
		if isTerminal(c.stdout) && !strings.HasSuffix(string(p.Body), "\n") {
			fmt.Fprintln(c.stdout) // a pipe or a file gets the exact bytes
		}
	case p.Bypassed:
		c.warn("bypass matches this request, so it gets no prompt")
	default:
		_, err = fmt.Fprintln(c.stdout, strings.TrimSuffix(p.System, "\n"))
	}
	return err
}

// incoming builds the request as the proxy would have read it.
func (r *renderCmd) incoming(c *console, cfg *config.Config) (*rewrite.Incoming, error) {
	u, err := url.Parse(r.Path)
	if err != nil {
		return nil, errors.New("--path is not a URL path")
	}
	path := "/" + strings.TrimPrefix(u.EscapedPath(), "/")
	header := &fasthttp.RequestHeader{}
	in := &rewrite.Incoming{Path: path, Endpoint: inject.Classify(path), Header: header, Now: time.Now()}
	switch in.Endpoint.Kind {
	case inject.Other:
		return nil, fmt.Errorf("%s is not a chat path, so it would be relayed untouched\n  hint: try /v1/chat/completions, "+
			"/v1/responses, /v1/messages, /v1beta/models/MODEL:generateContent or /api/chat", path)
	case inject.Unsupported:
		return nil, fmt.Errorf("%s would be refused: preface cannot put the prompt into that API", path)
	}

	for i, line := range r.Header {
		name, value, ok := strings.Cut(line, ":")
		if name = strings.TrimSpace(name); !ok || name == "" || strings.ContainsAny(name, " =") || strings.ContainsAny(line, "\r\n") {
			return nil, fmt.Errorf("--header number %d is not a header\n  hint: write it on one line, as in --header 'X-Preface-Task: Fix the bug'", i+1)
		}
		header.Add(name, strings.TrimSpace(value))
	}
	if r.User != "" {
		// Whichever route matches, and wherever it looks for a user.
		header.Set(userHeader, r.User)
		for _, route := range cfg.Routes {
			route.User = append([]config.Source{{Header: userHeader}}, route.User...)
		}
	}
	if r.Request != "" {
		if in.Body, err = readRequest(r.Request, c.stdin, cfg.Limits.Body); err != nil {
			return nil, err
		}
	}
	return in, nil
}

func readRequest(name string, from io.Reader, limit int) ([]byte, error) {
	if name == "-" {
		name = "standard input"
	} else {
		f, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		from = f
	}
	data, err := io.ReadAll(io.LimitReader(from, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if len(data) > limit {
		return nil, fmt.Errorf("%s is larger than limits.body, which is %d bytes", name, limit)
	}
	if data, err = config.Text(data); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(data) == 0 {
		return nil, fmt.Errorf("%s is empty", name)
	}
	return data, nil
}
