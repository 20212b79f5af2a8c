package main

import (
	"bytes"
	"encoding/pem"
	"io"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// imageConfig is the last stage of deploy/Dockerfile, which gives the reasons.
// A test in deploy holds the two together.
var imageConfig = v1.Config{
	User:         "65532:65532",
	Env:          []string{"PREFACE_LISTEN=:8484", "PREFACE_ADMIN=:8485", "PREFACE_DATA=/data", "TMPDIR=/data"},
	Volumes:      map[string]struct{}{"/data": {}},
	ExposedPorts: map[string]struct{}{"8484/tcp": {}, "8485/tcp": {}},
	Healthcheck:  &v1.HealthConfig{Test: []string{"CMD", "/preface", "health"}, Interval: 10 * time.Second},
	Entrypoint:   []string{"/preface"},
	Cmd:          []string{"serve"},
}

// addImage adds one architecture to the OCI layout in dir, which it starts if need be.
func addImage(dir string, t target, binary []byte) error {
	files, err := packTarGzip([]entry{
		{name: "data/", mode: 0o755, owner: 65532},
		{name: "etc/", mode: 0o755},
		{name: "etc/ssl/", mode: 0o755},
		{name: "etc/ssl/certs/", mode: 0o755},
		{name: "etc/ssl/certs/ca-certificates.crt", mode: 0o644, data: publicRoots()},
		{name: "preface", mode: 0o755, data: binary},
	})
	if err != nil {
		return err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }, tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return err
	}
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err = mutate.ConfigFile(image, &v1.ConfigFile{OS: t.os, Architecture: t.arch, Config: imageConfig, RootFS: v1.RootFS{Type: "layers"}})
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, layer); err != nil {
		return err
	}
	index, err := layout.FromPath(dir)
	if err != nil {
		if index, err = layout.Write(dir, empty.Index); err != nil {
			return err
		}
	}
	return index.AppendImage(image, layout.WithPlatform(v1.Platform{OS: t.os, Architecture: t.arch}))
}

// publicRoots is Mozilla's list as PEM. The building machine's own list could
// hold private roots, which the image must not trust.
func publicRoots() (text []byte) {
	for root := range bundle.Roots() {
		// PEM cannot say that a root is trusted only up to a date.
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}
