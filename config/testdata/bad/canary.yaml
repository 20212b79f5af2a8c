upstream: echo
prompt:
  canary: {weight: 10, role: New., rollout: new}
routes:
  - name: a
    match: {prefix: /a}
    prompt:
      canary: {role: Newer.}
