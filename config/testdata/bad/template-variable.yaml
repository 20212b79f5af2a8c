upstream: echo
prompt: {template: unknown-variable.j2}
