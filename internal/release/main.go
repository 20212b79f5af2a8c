// Command release builds the archives, their checksums and the container
// image. It needs only Go, and runs from the top of the checkout.
//
//	go run ./internal/release --version v1.2.3
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var platforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64"}

// versionForm is what can be an image's tag, part of a file's name and a linker flag.
var versionForm = regexp.MustCompile(`^\w[\w.-]{0,127}$`)

func main() {
	if err := run(os.Args[1:], os.Stdout, compile); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

// A target is one version for one platform.
type target struct{ version, os, arch string }

// run prints the path of each thing that it makes. The checksums come last, so
// a folder without them is unfinished.
func run(args []string, stdout io.Writer, compile func(target) ([]byte, error)) error {
	flags := flag.NewFlagSet("release", flag.ExitOnError)
	version := flags.String("version", "dev", "the version to stamp")
	out := flags.String("out", "dist", "a new or empty `folder` for the results")
	list := flags.String("platforms", strings.Join(platforms, ","), "comma-separated `list`")
	_ = flags.Parse(args) // exits on a mistake
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: the version goes after --version", flags.Arg(0))
	}
	targets, err := parseTargets(*version, *list)
	if err != nil {
		return err
	}
	manual, err := readManual()
	if err != nil {
		return fmt.Errorf("%w: run this from the top of the checkout", err)
	}
	if old, _ := os.ReadDir(*out); len(old) > 0 {
		return fmt.Errorf("%s is not empty: remove it, or choose another --out", *out)
	}
	if err := os.MkdirAll(*out, 0o755); err != nil {
		return err
	}
	write := func(name string, data []byte) error {
		fmt.Fprintln(stdout, filepath.Join(*out, name))
		return os.WriteFile(filepath.Join(*out, name), data, 0o644)
	}

	var sums []byte
	image := filepath.Join(*out, "image")
	for _, t := range targets {
		binary, err := compile(t)
		if err != nil {
			return fmt.Errorf("build for %s/%s: %w", t.os, t.arch, err)
		}
		name, data, err := archive(t, binary, manual)
		if err == nil {
			err = write(name, data)
		}
		if err == nil && t.os == "linux" {
			err = addImage(image, t, binary)
		}
		if err != nil {
			return fmt.Errorf("pack for %s/%s: %w", t.os, t.arch, err)
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(data), name)
	}
	if strings.Contains(*list, "linux/") {
		fmt.Fprintln(stdout, image)
	}
	return write("SHA256SUMS", sums)
}

func parseTargets(version, list string) ([]target, error) {
	if !versionForm.MatchString(version) {
		return nil, errors.New("--version takes letters, digits, dots, dashes and underscores, as in v1.2.3")
	}
	var targets []target
	for platform := range strings.SplitSeq(list, ",") {
		if !slices.Contains(platforms, platform) {
			return nil, fmt.Errorf("platform %q is not one of %s", platform, strings.Join(platforms, ", "))
		}
		goos, arch, _ := strings.Cut(platform, "/")
		if t := (target{version, goos, arch}); !slices.Contains(targets, t) {
			targets = append(targets, t)
		}
	}
	return targets, nil
}

// compile returns a static binary, built as deploy/Dockerfile builds it.
func compile(t target) ([]byte, error) {
	dir, err := os.MkdirTemp("", "preface-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "preface")
	build := exec.Command("go", "build", "-trimpath", "-tags", "timetzdata", "-ldflags", "-s -w -X main.version="+t.version, "-o", file, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+t.os, "GOARCH="+t.arch)
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(file)
}
