upstream: echo
tools: {datamark: maybe}
