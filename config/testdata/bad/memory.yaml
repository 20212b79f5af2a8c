upstream: echo
memory: {recall: 3}
