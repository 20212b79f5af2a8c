# 服务商的 base URL，写法与其 SDK 相同。调用方自己的密钥会原样转发；
# preface eval 读取该服务商常用的环境变量，这里是 OPENAI_API_KEY。
upstream: https://api.openai.com

prompt:
  template: system.j2
  language: zh
  task: 解决客户的工单，最后一行以“下一步”开头。
  vars:
    product: Acme
