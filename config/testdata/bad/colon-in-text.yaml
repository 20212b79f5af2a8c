upstream: echo
prompt:
  role: Rule one: be brief.
