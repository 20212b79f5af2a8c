- name: 注明出处
  section: output
  tools:
    - name: search_help
      description: 搜索帮助文章。
      parameters: {type: object, properties: {query: {type: string}}, required: [query]}
  messages:
    - {role: user, content: "收货后多久之内可以退货？"}
    - {role: assistant, tool_calls: [{id: c1, type: function, function: {name: search_help, arguments: '{"query":"退货"}'}}]}
    - {role: tool, tool_call_id: c1, content: "文章 KB-12：商品可在 30 天内退货。"}
  assert:
    - {type: regex, value: '\[来源[:：] ?KB-12\]'}
