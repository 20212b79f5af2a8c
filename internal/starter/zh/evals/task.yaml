- name: 说明下一步
  section: task
  messages:
    - {role: user, content: "包裹到了，但盖子是裂的。"}
  assert:
    - {type: contains, value: 下一步}

- name: 采用请求指定的任务
  section: task
  task: 给工单分类。只回答“物流”“账单”“其他”中的一个词，不加标点。
  messages:
    - {role: user, content: "我的包裹晚了一个星期。"}
  assert:
    - {type: equals, value: 物流}
