upstream: echo
prompt:
  role：请简洁。
