upstream: http://localhost:99999
