upstream: echo
routes:
  - name: a
    match: {api: openai}
