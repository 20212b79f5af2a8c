package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/url"
	"time"

	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpproxy"
	"golang.org/x/net/http/httpproxy"
)

// Dialer opens a connection. It should give up when ctx ends.
type Dialer func(ctx context.Context) (net.Conn, error)

// errBadProxy does not quote the setting, which may hold a password.
var errBadProxy = errors.New("HTTPS_PROXY or HTTP_PROXY is not an http:// or socks5:// URL")

// Address returns the host and port that u names.
func Address(u *url.URL) string {
	port := "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
}

// Open returns a pool for u's scheme, host and port, reached through the
// proxy that the environment names for it, if any. Nil roots are the system's.
func Open(u *url.URL, roots *x509.CertPool, connect time.Duration) (*Pool, error) {
	dial, err := dialer(u, httpproxy.FromEnvironment(), connect)
	if err != nil {
		return nil, err
	}
	if u.Scheme != "https" {
		return NewPool(dial, nil), nil
	}
	return NewPool(dial, &tls.Config{
		ServerName:         u.Hostname(),
		RootCAs:            roots,
		NextProtos:         []string{"http/1.1"},
		ClientSessionCache: tls.NewLRUClientSessionCache(1),
	}), nil
}

func dialer(u *url.URL, env *httpproxy.Config, connect time.Duration) (Dialer, error) {
	address := Address(u)
	via, err := env.ProxyFunc()(u)
	if err != nil {
		return nil, errBadProxy
	}
	if via == nil {
		return func(ctx context.Context) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}, nil
	}
	d := &fasthttpproxy.Dialer{
		TCPDialer:      fasthttp.TCPDialer{DisableDNSResolution: true}, // leaves it to the standard resolver
		Config:         httpproxy.Config{HTTPSProxy: via.String()},
		Timeout:        connect,
		ConnectTimeout: connect,
		DialDualStack:  true,
	}
	dial, err := d.GetDialFuncForTLS(false, true)
	if err != nil {
		return nil, errBadProxy
	}
	return func(context.Context) (net.Conn, error) { return dial(address) }, nil
}

// InMemory returns a pool whose connections are served by s, with no socket.
func InMemory(s *fasthttp.Server) *Pool {
	return NewPool(func(context.Context) (net.Conn, error) {
		near, far := net.Pipe()
		go s.ServeConn(far) //nolint:errcheck // the near end sees any failure
		return near, nil
	}, nil)
}
