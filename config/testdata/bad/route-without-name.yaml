upstream: echo
routes:
  - match: {model: x}
