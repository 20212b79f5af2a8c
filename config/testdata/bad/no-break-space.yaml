upstream: echo
prompt:
  role: Be brief.
  task: Help.
