// Package e2e tests the built binary from outside, through the providers' own
// SDKs and against llama.cpp. It is a module of its own, so that the SDKs stay
// out of preface's dependencies.
//
//	npm ci --prefix e2e/node
//	go -C e2e test -count=1 ./...
//
// -count=1 matters: Go's test cache does not see preface's source. A test that
// lacks Node, llama-server or PREFACE_TEST_DATA is skipped, or fails if CI is set.
package e2e
