package config

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// DefaultAdmin is the admin port's address unless another is set.
const DefaultAdmin = "127.0.0.1:8485"

// AdminAddress returns the Admin that [Load] would. It reads no other key, so
// it needs no secrets and survives a mistake elsewhere in the file.
func AdminAddress(f Flags, getenv func(string) string) (string, error) {
	l := &loader{flags: f, getenv: getenv, files: fingerprints{}}
	admin := l.flag("admin", f.Admin)
	if path := l.flag("config", f.Config); !admin.given() && path.given() {
		if root := l.parse(path.Value); root.given() {
			for _, e := range root.entries() {
				if e.key.Value == "admin" {
					admin, l.problems = e.value, nil
				}
			}
		}
	}
	address := DefaultAdmin
	if admin.given() {
		address = admin.address()
	}
	if len(l.problems) > 0 {
		return "", newError(l.problems, l.files)
	}
	return address, nil
}

// Loopback reports whether only this machine can reach the listen address addr.
func Loopback(addr string) bool {
	host, _, err := net.SplitHostPort(addr)
	if err != nil {
		return false
	}
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.Unmap().IsLoopback()
}

func (n node) address() string {
	return parsed(n, "use host:port, such as 127.0.0.1:8484, or :8484 for every interface", func(s string) (string, bool) {
		_, port, _ := net.SplitHostPort(s)
		_, err := strconv.ParseUint(port, 10, 16)
		return s, err == nil
	})
}

func (n node) host() string {
	host := strings.ToLower(n.pattern())
	if strings.Contains(host, "/") {
		n.fail("is not a host name", "leave out the scheme and the path, as in preface.internal")
	}
	return host
}

func (n node) origin() string {
	origin := strings.TrimSuffix(strings.ToLower(n.pattern()), "/")
	_, host, hasScheme := strings.Cut(origin, "://")
	if strings.Contains(host, "/") || !hasScheme && !strings.Contains(origin, "*") {
		n.fail("is not an origin", "give a scheme and a host with no path, as in https://chat.example.com")
	}
	return origin
}

func (n node) clients() []Client {
	first := map[Secret]string{}
	return listOf(func(item node) (c Client) {
		var variable node
		fields{"token_env": keep(&variable), "tenant": set(&c.Tenant, node.text)}.read(item)
		if !variable.given() {
			item.fail("has no token_env", "name the variable that holds this caller's key")
			return c
		}
		c.Token = variable.secret()
		if other := first[c.Token]; other != "" && c.Token != "" {
			variable.fail("holds the same token as "+other, "give each client its own")
		}
		first[c.Token] = item.name
		return c
	})(n)
}

func (l *loader) checkServer() {
	c := l.cfg
	if c.Listen == c.Admin && c.Listen != "" && !strings.HasSuffix(c.Listen, ":0") {
		l.problems = append(l.problems, Problem{Message: "listen and admin are both " + c.Listen, Hint: "give them different ports"})
	}
	l.problems = append(l.problems, c.exposure()...)
}

// exposure is the problem, if there is one, that anyone who reaches the proxy
// could spend its provider key.
func (c *Config) exposure() []Problem {
	if c.keyAt == nil || len(c.Clients) > 0 || c.Listen == "" || Loopback(c.Listen) {
		return nil
	}
	p := *c.keyAt
	p.Message += fmt.Sprintf(" gives a provider key to anyone who can reach %s", c.Listen)
	p.Hint = "list the callers' keys under clients, or listen on 127.0.0.1"
	return []Problem{p}
}
