listen: 0.0.0.0:8484
upstream: echo
routes:
  - name: a
    match: {model: x}
    upstream:
      url: https://llm.internal
      headers: {x-api-key: sk-secret}
