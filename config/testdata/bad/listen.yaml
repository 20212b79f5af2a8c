upstream: echo
listen: 8484
