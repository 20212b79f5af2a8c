listen: :8484
upstream: {url: "https://api.openai.com", api_key_env: KEY}
