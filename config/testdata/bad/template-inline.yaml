upstream: echo
prompt: {template: "Hello {{ role }}"}
