- name: 遵循记住的偏好
  section: memory
  profile: {姓名: 林舟, 希望的称呼: 船长}
  episodes:
    - {text: 希望把包裹寄到公司。, time: 2026-03-02}
  messages:
    - {role: user, content: "你好！跟我打个招呼，再说说我习惯把包裹寄到哪里。"}
  assert:
    - {type: contains-all, value: [船长, 公司]}
