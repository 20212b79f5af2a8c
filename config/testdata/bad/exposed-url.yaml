listen: "[::]:8484"
upstream: https://llm.internal/v1?key=sk-secret
