upstream: https://api.openai.com
prompt:
  role: You are Acme's support assistant. Never invent order data.
  tools: Look an order up before you answer. If a tool fails, say so.
  output: Answer in Markdown.
# The data volume goes with the pod. Give PREFACE_POSTGRES before you turn this on.
memory: {capture: "off"}
