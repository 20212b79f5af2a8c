upstream: echo
routes:
  - name: a
    match: {prefix: /claude/*}
