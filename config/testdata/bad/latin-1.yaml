upstream: echo
prompt: {role: Café}
