package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/preface/preface/config"
	"github.com/preface/preface/internal/admin"
)

// adminFlags find the admin port of a running proxy.
type adminFlags struct {
	Admin  string `placeholder:"ADDR" help:"The proxy's admin address, as host:port or a URL (default: the config's, or 127.0.0.1:8485) [$PREFACE_ADMIN]."`
	Config string `placeholder:"FILE" help:"Config file to take the admin address from (default: ./preface.yaml, if there is one) [$PREFACE_CONFIG]."`
}

// base returns the URL of the admin port, with no final slash.
func (a adminFlags) base() (string, error) {
	if strings.Contains(a.Admin, "://") {
		if _, err := config.ParseURL(a.Admin); err != nil {
			return "", fmt.Errorf("--admin %w", err)
		}
		return strings.TrimRight(a.Admin, "/"), nil
	}
	f := promptFlags{Config: a.Config}.flags()
	f.Admin = a.Admin
	address, err := config.AdminAddress(f, os.Getenv)
	if err != nil {
		return "", err
	}
	host, port, _ := net.SplitHostPort(address) // config has checked it
	if ip, err := netip.ParseAddr(host); host == "" || err == nil && ip.IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port), nil
}

// adminClient calls an admin port.
type adminClient struct {
	base string
	http *http.Client
}

// newAdminClient goes through no HTTP proxy and follows no redirect, so the token goes to base alone.
func newAdminClient(base string, timeout time.Duration) *adminClient {
	return &adminClient{base, &http.Client{
		Timeout:       timeout,
		Transport:     &http.Transport{DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// call sends body, unless it is nil, as JSON, and returns the body of a 2xx reply.
func (c *adminClient) call(method, target string, body any) ([]byte, error) {
	var sent bytes.Buffer
	if body != nil {
		encoder := json.NewEncoder(&sent)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequest(method, c.base+target, &sent)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if token := strings.TrimSpace(os.Getenv("PREFACE_ADMIN_TOKEN")); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	const hint = "\n  hint: start one with preface serve, or give its admin address with --admin"
	response, err := c.http.Do(request)
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err // without the query string
	}
	if err != nil {
		return nil, fmt.Errorf("no proxy answers at %s: %w%s", request.URL.Host, err, hint)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode/100 == 2 {
		return reply, err
	}
	var refusal struct{ Error admin.Error }
	switch _ = json.Unmarshal(reply, &refusal); {
	case refusal.Error.Code == "invalid_token":
		return nil, errors.New("the admin token is missing or wrong\n  hint: set PREFACE_ADMIN_TOKEN to the one that the proxy was started with")
	case refusal.Error.Message != "":
		return nil, &refusal.Error
	case response.StatusCode == http.StatusServiceUnavailable:
		return nil, fmt.Errorf("%s is not ready", request.URL.Host)
	}
	return nil, fmt.Errorf("%s answered %s\n  hint: check that this is a proxy's admin port, not the port for its clients", request.URL.Host, response.Status)
}
