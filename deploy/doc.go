// Package deploy holds the image and the Kubernetes manifest. Its only code is
// tests, which start the real binary as each of them would.
package deploy
