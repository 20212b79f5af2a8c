upstream: echo
prompt: {template: includes.j2}
