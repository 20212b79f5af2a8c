- name: says what happens next
  section: task
  messages:
    - {role: user, content: "My parcel arrived with a cracked lid."}
  assert:
    - {type: icontains, value: next step}

- name: takes its task from the request
  section: task
  task: Classify the ticket. Answer with one word in lower case, which is delivery, billing or other.
  messages:
    - {role: user, content: "My parcel is a week late."}
  assert:
    - {type: equals, value: delivery}
