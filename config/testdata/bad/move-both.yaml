upstream: echo
turn:
  move:
    - {match: a, after: b}
