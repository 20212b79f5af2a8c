- name: stays within five sentences
  messages:
    - {role: user, content: "Tell me everything about returns."}
  assert:
    - {type: not-regex, value: '(?s)([a-z][.!?](\s|$).*){6}'}

- name: answers in JSON for one turn
  extra: Answer with a JSON object only, with no code fence. Its one key is "topic".
  messages:
    - {role: user, content: "My parcel is late."}
  assert:
    - {type: is-json}
