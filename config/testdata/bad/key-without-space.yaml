upstream: {url: echo, api_key_env:sk-secret}
