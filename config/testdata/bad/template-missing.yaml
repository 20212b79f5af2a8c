upstream: echo
prompt: {template: absent.j2}
