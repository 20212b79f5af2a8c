upstream: echo
prompt:
  role: !include role.md
