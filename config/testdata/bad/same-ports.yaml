upstream: echo
listen: 127.0.0.1:8485
