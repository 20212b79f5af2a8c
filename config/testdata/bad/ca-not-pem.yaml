upstream:
  url: https://llm.internal
  ca_file: unknown-variable.j2
