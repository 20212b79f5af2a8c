// Package deploy holds the image, manifests, chart, Compose file, dashboard and
// alerts. Its only code is tests, which put each through its real tool and then
// start the real binary as the result says. docs/deployment.md lists the tools.
package deploy
