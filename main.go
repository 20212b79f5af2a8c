// Preface is a reverse proxy that gives every LLM request a layered system
// prompt without breaking the provider's prefix cache.
package main

import (
	"os"

	"github.com/preface/preface/internal/cli"
	"github.com/preface/preface/internal/memlimit"
)

// version is set by -ldflags "-X main.version=v1.2.3". Left empty, the build
// information is used.
var version string

func main() {
	memlimit.Follow()
	os.Exit(cli.Main(version, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
