upstream: echo
---
cache: off
