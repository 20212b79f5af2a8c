```yaml
upstream: echo
```
