# Any provider's base URL, as its SDK would take it. Callers' own keys pass through,
# and preface eval reads the provider's usual variable, here OPENAI_API_KEY.
upstream: https://api.openai.com

prompt:
  template: system.j2
  task: Resolve the customer's ticket, and end with a line that starts with "Next step".
  vars:
    product: Acme
