upstream: echo
allowed_origins: [chat.example.com]
