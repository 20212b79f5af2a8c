upstream: echo
routes:
  - name: a
    match: {model: *-mini}
