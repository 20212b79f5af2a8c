upstream: echo
memory:
  profile_query: select name from customers where id = '$1'
routes:
  - name: a
    match: {prefix: /a}
    memory:
      profile_query: {query: select name from customers where id = $1, url_env: KEY}
  - name: b
    match: {prefix: /b}
    memory:
      profile_query: {url_env: KEY}
