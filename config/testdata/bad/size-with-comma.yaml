upstream: echo
ledger:
  max_size: 1,5GB
