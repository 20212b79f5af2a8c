upstream: echo
turn:
  move:
    - match: ".*"
