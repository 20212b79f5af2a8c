upstream: echo
prompt:
  vars: {role: admin}
