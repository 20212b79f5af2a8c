upstream: ftp://example.com
cache: on
prompt:
  template: unknown-variable.j2
  rollout: soon
turn: {extra: "{{ nwo }}"}
routes:
  - {name: a, match: {model: x}}
