upstream: api.openai.com
