upstream: echo
tools: {deny: ["delete_[a"]}
