upstream: echo
prompt:
  role: Be brief.
