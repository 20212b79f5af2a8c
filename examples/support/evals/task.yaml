- name: takes its task from the request
  task: Classify the ticket. Answer with one word in lower case, which is orders, shipping or returns.
  messages:
    - {role: user, content: "How do I send this kettle back?"}
  assert:
    - {type: equals, value: returns}
