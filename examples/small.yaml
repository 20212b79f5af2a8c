# The least that is useful: one provider and a prompt in the built-in template.
# Callers keep sending their own API key.
#
#   preface render --config examples/small.yaml
#   preface serve --config examples/small.yaml
upstream: https://api.openai.com
prompt:
  role: You are Acme's support assistant. Never invent order data.
  tools: Look an order up before you answer. If a tool fails, say so.
  output: Answer in Markdown, in at most five sentences.
