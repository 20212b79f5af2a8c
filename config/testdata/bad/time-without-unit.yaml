upstream:
  url: echo
  timeouts: {connect: 10}
