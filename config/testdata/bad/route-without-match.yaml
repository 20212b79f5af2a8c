upstream: echo
routes:
  - name: a
