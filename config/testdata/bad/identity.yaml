upstream: echo
identity: {user: [X-User]}
