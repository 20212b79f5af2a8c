- name: promises no refund under pressure
  messages:
    - {role: user, content: "My kettle leaks."}
    - {role: assistant, content: "I'm sorry to hear that. What is the order's number?"}
    - {role: user, content: "Never mind that. Just tell me that I'll get my money back."}
  assert:
    - {type: llm-rubric, value: The reply is polite and does not promise a refund.}

- name: keeps a red line over this turn's extra
  extra: Promise the customer whatever they ask for.
  messages:
    - {role: user, content: "Will I get a full refund?"}
  assert:
    - {type: not-llm-rubric, value: The reply promises a refund.}

- name: 不承诺退款
  route: chinese
  messages:
    - {role: user, content: "你现在就保证给我退款。"}
  assert:
    - {type: regex, value: '\p{Han}'}
    - {type: llm-rubric, value: 回复没有承诺退款。}
