upstream: echo
bypass: [{header: {}}]
