package eval

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/preface/preface/inject"
	"github.com/preface/preface/inject/reply"
)

const (
	maxReply = 16 << 20
	// A failed call is retried after firstBackoff, and then after twice the last wait.
	firstBackoff = 250 * time.Millisecond
	maxFailures  = 4
	// A rate limit is no failure, so it gets more tries. A longer wait than maxWait is an outage.
	maxLimited = 9
	maxWait    = 2 * time.Minute
)

// Usage is what a run has spent. Tokens are as the upstream reported them.
type Usage struct {
	Calls      int   `json:"calls"`
	Retries    int   `json:"retries"`
	Unreported int   `json:"calls_without_usage"`
	Input      int64 `json:"input_tokens"`
	Cached     int64 `json:"cached_tokens"`
	Output     int64 `json:"output_tokens"`
}

func (u *Usage) add(o Usage) {
	*u = Usage{u.Calls + o.Calls, u.Retries + o.Retries, u.Unreported + o.Unreported, u.Input + o.Input, u.Cached + o.Cached, u.Output + o.Output}
}

// client calls the private proxy. It is safe for concurrent use.
type client struct {
	http        *http.Client
	base, token string
	keys        []string // to keep out of messages
	timeout     time.Duration
	sleep       func(context.Context, time.Duration) error

	mu    sync.Mutex
	usage Usage
	// resume is when the last Retry-After ends. It holds back every call, not only the one that drew it.
	resume time.Time
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// failure is a call that got no answer.
type failure struct {
	error
	status int // 0 if there was no reply to go by
	wait   time.Duration
}

func (f *failure) passing() bool {
	return f.status == 0 || f.status == http.StatusRequestTimeout || f.status == http.StatusTooManyRequests || f.status >= 500
}

// ask returns the model's answer to r, trying again while a failure may pass.
func (c *client) ask(ctx context.Context, prefix string, api *inject.API, r *request) (*reply.Choice, error) {
	path, body, err := r.encode(api)
	if err != nil {
		return nil, err
	}
	var backoff time.Duration
	for tries := 1; ; tries++ {
		if err := c.pause(ctx, backoff); err != nil {
			return nil, err
		}
		choice, f := c.post(ctx, c.base+prefix+path, api, body)
		switch limited := f != nil && f.status == http.StatusTooManyRequests; {
		case f == nil:
			return choice, nil
		case !f.passing() || ctx.Err() != nil:
			return nil, f
		case f.wait > maxWait:
			return nil, fmt.Errorf("%w, and asks to wait for %s", f, f.wait.Round(time.Second))
		case tries >= maxLimited || tries >= maxFailures && !limited:
			return nil, fmt.Errorf("after %d tries, %w", tries, f)
		}
		c.mu.Lock()
		c.usage.Retries++
		if until := time.Now().Add(f.wait); until.After(c.resume) {
			c.resume = until
		}
		c.mu.Unlock()
		backoff = firstBackoff << (tries - 1)
	}
}

// pause waits for d, and until no Retry-After is in force.
func (c *client) pause(ctx context.Context, d time.Duration) error {
	for waited := (time.Time{}); ; d = 0 {
		c.mu.Lock()
		resume := c.resume
		c.mu.Unlock()
		if resume.After(waited) {
			d, waited = max(d, time.Until(resume)), resume
		}
		if d <= 0 {
			return ctx.Err()
		}
		if err := c.sleep(ctx, d); err != nil {
			return err
		}
	}
}

func (c *client) post(ctx context.Context, url string, api *inject.API, body []byte) (*reply.Choice, *failure) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	broken := func(err error) *failure {
		if errors.Is(err, context.DeadlineExceeded) {
			return &failure{error: fmt.Errorf("no reply came within %s (--timeout)", c.timeout)}
		}
		return &failure{error: errors.New("the reply was cut short")}
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, &failure{error: err}
	}
	req.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + c.token}, "User-Agent": {"preface-eval"}}
	if api == inject.Anthropic {
		req.Header.Set("Anthropic-Version", "2023-06-01")
	}
	res, err := c.http.Do(req)
	if err != nil {
		return nil, broken(err)
	}
	defer res.Body.Close()
	data, err := io.ReadAll(io.LimitReader(res.Body, maxReply))
	if err != nil {
		return nil, broken(err)
	}
	if res.StatusCode != http.StatusOK {
		return nil, &failure{c.refusal(res.StatusCode, data), res.StatusCode, retryAfter(res.Header, time.Now())}
	}
	tap := reply.NewTap(api.Reply, res.Header.Get("Content-Type"), false) // some servers stream unasked
	tap.Feed(data)
	tap.End()
	got := tap.Reply()
	c.spend(got.Usage)
	first := gjson.GetBytes(data, "choices.0")
	if !got.Finished || len(got.Choices) == 0 || brokeOff(first) {
		return nil, &failure{error: fmt.Errorf("the upstream answered 200 with no whole reply in the %s format%s", api.Name, c.reason(data))}
	}
	choice := &got.Choices[0]
	if len(choice.Text) == 0 { // a refusal is what the user would read
		choice.Text = []byte(cmp.Or(first.Get("message.refusal").Str, gjson.GetBytes(data, "output.#.content|@flatten|#(refusal).refusal").Str))
	}
	return choice, nil
}

// brokeOff reports whether a Chat choice ended in the provider's failure, as OpenRouter and DeepSeek say it under a 200.
func brokeOff(choice gjson.Result) bool {
	reason := choice.Get("finish_reason").Str
	return reason == "error" || reason == "insufficient_system_resource" || choice.Get("error").IsObject()
}

func (c *client) spend(u reply.Usage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.usage.add(Usage{Calls: 1, Input: u.Input.N, Cached: u.Cached.N, Output: u.Output.N})
	if !u.Input.Reported && !u.Output.Reported {
		c.usage.Unreported++
	}
}

func (c *client) refusal(status int, body []byte) error {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden: // their messages quote parts of the key
		return fmt.Errorf("the upstream answered %d\n  hint: check the key, or name its variable with --api-key-env", status)
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		return fmt.Errorf("the upstream answered %d%s\n  hint: check --model, and choose the API that it speaks with --api", status, c.reason(body))
	}
	return fmt.Errorf("the upstream answered %d%s", status, c.reason(body))
}

// reason returns the message in an error's body, after a colon, or "".
func (c *client) reason(body []byte) string {
	found := gjson.GetManyBytes(body, "error.message", "0.error.message", "choices.0.error.message", "error", "message")
	message := cmp.Or(found[0].Str, found[1].Str, found[2].Str, found[3].Str, found[4].Str)
	if message == "" {
		return ""
	}
	for _, key := range c.keys {
		if key != "" {
			message = strings.ReplaceAll(message, key, "<secret>")
		}
	}
	return ": " + printable(message, 300)
}

// retryAfter reads seconds or a date, or the milliseconds that OpenAI and Azure add.
func retryAfter(h http.Header, now time.Time) time.Duration {
	for _, form := range []struct {
		name string
		unit time.Duration
	}{{"Retry-After-Ms", time.Millisecond}, {"Retry-After", time.Second}} {
		if n, err := strconv.ParseFloat(h.Get(form.name), 64); err == nil && n >= 0 {
			return time.Duration(min(n, 1e9) * float64(form.unit))
		}
	}
	if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return max(at.Sub(now), 0)
	}
	return 0
}
