upstream: echo
bypass: [{}]
