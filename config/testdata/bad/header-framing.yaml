upstream:
  url: echo
  headers: {content-length: 0}
