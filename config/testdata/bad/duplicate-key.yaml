upstream: echo
cache: auto
cache: off
