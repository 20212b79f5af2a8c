upstream: echo
clients:
  - tenant: web
