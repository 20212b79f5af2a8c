upstream:
  url: https://api.openai.com
  api_key_env: sk-secret
