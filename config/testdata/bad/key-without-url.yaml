upstream: {api_key_env: KEY}
routes:
  - {name: a, match: {model: x}, upstream: echo}
