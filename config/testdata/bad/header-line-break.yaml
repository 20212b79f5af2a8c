upstream:
  url: echo
  headers: {X-A: "sk-secret\r\nX-B: 1"}
