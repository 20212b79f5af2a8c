upstream:
  url: echo
  headers: {Authorization Bearer sk-secret}
