upstream: echo
turn:
  banana: 1
