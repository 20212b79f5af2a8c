upstream: echo
tools: {mark: sometimes}
