# A support desk in two languages, in front of two providers.
#
#   preface render --config examples/support/preface.yaml --explain examples/support/request.json
#   preface render --config examples/support/preface.yaml --header 'Accept-Language: zh-CN'
#   preface check --config examples/support/preface.yaml
#   preface eval --config examples/support/preface.yaml --model MODEL --ablate
#
# To serve it, set OPENAI_API_KEY, ANTHROPIC_API_KEY and WEB_APP_TOKEN.
upstream:
  url: https://api.openai.com
  api_key_env: OPENAI_API_KEY

# The web app sends this token as its API key, and never sees the providers' keys.
clients:
  - {token_env: WEB_APP_TOKEN, tenant: web}

prompt:
  template: system.en.j2
  role: |
    Never invent order data.
    Never promise a refund.
  tools: |
    Look an order up before you answer.
    If a tool fails, say so.
  output: Answer in Markdown, in at most five sentences.
  task: Resolve the customer's ticket.
  vars:
    product: Acme
    plan: free # a request may send X-Preface-Var-plan
    topics: [orders, shipping, returns]

turn:
  # Text that changes goes at the end of the user's message, where it cannot break the cache.
  extra: "The desk's clock reads {{ now.strftime('%H:%M') }}."
  move:
    - {match: 'Open page: .*', as: fact}
    - {after: 'Search results:', as: data}

tools:
  deny: ["delete_*"]

identity:
  user: ["header:X-Preface-User", "body:user"]

# Requests for a chat's title need no prompt.
bypass:
  - header: {X-Task: title}

routes:
  - name: claude
    match: {api: anthropic}
    upstream: {url: "https://api.anthropic.com", api_key_env: ANTHROPIC_API_KEY}

  - name: chinese
    match: {header: {Accept-Language: "zh*"}}
    prompt:
      template: system.zh.j2
      language: zh
      role: 不得编造订单信息，不得承诺退款。
      tools: 回答前先查询订单；工具出错时如实说明。
      output: 使用 Markdown，不超过五句话。
      task: 解决客户的工单。
      vars:
        topics: [订单, 物流, 退货]
    turn:
      extra: "客服中心当前时间为 {{ now.strftime('%H:%M') }}。"
