upstream: echo
postgres: postgres://db/app
clients:
  - {token_env: KEY, tenant: a}
  - {tenant: b}
memory:
  profile_query: select name from customers where id = $1
