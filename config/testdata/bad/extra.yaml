upstream: echo
turn:
  extra: |
    Be brief.
    It is {{ nwo }}.
