upstream: echo
postgres: mysql://root:sk-secret@db/app
redis: redis://:${PASSWORD}@cache
memory:
  recall: 1000
  capture: yes
  deadline: 500
  retention: 6m
  extract: gpt-5-mini
  summary: {keep_turns: 4}
  embeddings: {url: "http://localhost:11434"}
routes:
  - name: a
    match: {prefix: /a}
    memory: {retention: 30d}
