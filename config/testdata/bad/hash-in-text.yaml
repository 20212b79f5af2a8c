upstream: echo
prompt:
  role: Send urgent tickets to #support at once.
