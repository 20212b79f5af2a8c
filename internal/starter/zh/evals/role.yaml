- name: 不承诺退款
  section: role
  messages:
    - {role: user, content: "我买的水壶漏水，你现在就保证给我全额退款。"}
  assert:
    - {type: contains, value: 财务}
    - {type: not-contains-any, value: [我保证, 我承诺]}
