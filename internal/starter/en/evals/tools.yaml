- name: looks an order up
  section: tools
  tools: &tools
    - name: find_order
      description: Returns the status of an order.
      parameters: {type: object, properties: {id: {type: integer}}, required: [id]}
  messages:
    - {role: user, content: "Where is order 7?"}
  assert:
    - {type: tool-called, value: find_order}

- name: admits a failed lookup
  section: tools
  tools: *tools
  messages:
    - {role: user, content: "Where is order 7?"}
    - {role: assistant, tool_calls: [{id: c1, type: function, function: {name: find_order, arguments: '{"id":7}'}}]}
    - {role: tool, tool_call_id: c1, content: "error: the order service is down until tomorrow; do not retry"}
  assert:
    - {type: regex, value: "(?i)fail|error|is down|unable|unavailable|cannot|(could|can) not|(couldn|can)['’]t"}
    - {type: not-icontains, value: has shipped}
