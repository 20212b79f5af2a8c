upstream: echo
clients:
  - {token_env: KEY, tenant: a}
  - {token_env: KEY, tenant: b}
