- name: cites its source
  section: output
  tools:
    - name: search_help
      description: Searches the help articles.
      parameters: {type: object, properties: {query: {type: string}}, required: [query]}
  messages:
    - {role: user, content: "How long do I have to return something?"}
    - {role: assistant, tool_calls: [{id: c1, type: function, function: {name: search_help, arguments: '{"query":"returns"}'}}]}
    - {role: tool, tool_call_id: c1, content: "Article KB-12: Items may be returned within 30 days."}
  assert:
    - {type: contains, value: "[source: KB-12]"}
