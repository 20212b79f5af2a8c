routes:
  - {name: a, match: {model: x}}
