upstream: echo
prompt:
  vars: &v {a: *v}
