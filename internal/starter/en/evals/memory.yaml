- name: follows a remembered preference
  section: memory
  profile: {name: Sam, address as: Captain}
  episodes:
    - {text: Wants parcels sent to the office., time: 2026-03-02}
  messages:
    - {role: user, content: "Hello! Greet me, and remind me where I like my parcels sent."}
  assert:
    - {type: contains, value: Captain}
    - {type: icontains, value: office}
