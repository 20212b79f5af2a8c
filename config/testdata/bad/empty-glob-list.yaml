upstream: echo
bypass: [{model: []}]
