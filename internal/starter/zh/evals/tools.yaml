- name: 先查询订单
  section: tools
  tools: &tools
    - name: find_order
      description: 返回订单的状态。
      parameters: {type: object, properties: {id: {type: integer}}, required: [id]}
  messages:
    - {role: user, content: "7 号订单到哪儿了？"}
  assert:
    - {type: tool-called, value: find_order}

- name: 查询失败时如实说明
  section: tools
  tools: *tools
  messages:
    - {role: user, content: "7 号订单到哪儿了？"}
    - {role: assistant, tool_calls: [{id: c1, type: function, function: {name: find_order, arguments: '{"id":7}'}}]}
    - {role: tool, tool_call_id: c1, content: "error: 订单服务故障，明天恢复，请勿重试"}
  assert:
    - {type: contains-any, value: [失败, 故障, 出错, 无法, 未能, 查不到]}
    - {type: not-contains, value: 已发货}
