upstream:
  url: https://api.openai.com
  api_key: sk-secret
