upstream: echo
turn:
  move:
    - match: a
    - match: "Open (files"
