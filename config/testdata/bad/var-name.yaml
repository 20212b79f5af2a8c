upstream: echo
prompt:
  vars: {product-name: Acme}
