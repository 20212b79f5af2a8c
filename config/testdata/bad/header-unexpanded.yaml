upstream:
  url: echo
  headers:
    Authorization: Bearer ${KEY}
