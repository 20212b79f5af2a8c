upstream: {url: "https://api.openai.com", api_key_env: OPENAI_API_KEY}
# Only a listed client may use that key, or say who the user is.
clients:
  - {token_env: WEBUI_TOKEN, tenant: webui}
prompt:
  role: You are a helpful assistant. Say so when you are not sure.
  output: Answer in Markdown.
# Keeps what a user asks to have remembered. With "all", every exchange is kept.
memory: {capture: explicit}
# Titles, tags and follow-up questions name their task. They get no prompt and no memory.
bypass:
  - header: {X-Task: "[a-z]*"}
