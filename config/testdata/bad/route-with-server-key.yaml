upstream: echo
routes:
  - name: a
    match: {model: x}
    drain: 1s
