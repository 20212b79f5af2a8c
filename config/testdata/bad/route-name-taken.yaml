upstream: echo
routes:
  - {name: default, match: {model: x}}
