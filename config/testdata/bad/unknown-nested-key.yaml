upstream: echo
prompt:
  rol: Be brief.
