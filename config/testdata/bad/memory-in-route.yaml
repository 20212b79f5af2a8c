upstream: echo
routes:
  - name: a
    match: {model: x}
    memory: {}
