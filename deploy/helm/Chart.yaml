apiVersion: v2
name: preface
description: A proxy that gives every LLM request a layered system prompt, as a shared gateway or an injected sidecar.
type: application
version: 0.1.0
appVersion: dev
# The first version with a sleep before stopping, which needs no shell in the image.
kubeVersion: ">=1.30.0-0"
