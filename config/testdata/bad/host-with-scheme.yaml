upstream: echo
allowed_hosts: [http://preface.internal]
