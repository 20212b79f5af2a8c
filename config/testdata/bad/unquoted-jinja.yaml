upstream: echo
turn:
  extra: {{ now }}
