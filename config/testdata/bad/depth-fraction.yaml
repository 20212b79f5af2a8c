upstream: echo
limits: {depth: 1.5}
