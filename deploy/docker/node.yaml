# The file of each node in compose.yaml.
name: shop
node:
  listen: 0.0.0.0:2551
  advertise: ${TROUPE_HOST}:2551
  http: 0.0.0.0:8551
  data_dir: /var/lib/troupe
tls: {ca: tls/ca.crt, cert: tls/node.crt, key: tls/node.key}
gateway:
  token_file: tls/token
cluster:
  seeds: [node1:2551, node2:2551, node3:2551]
journal:
  url: redis://redis:6379
entities:
  counter: {type: troupe.demo.Counter}
  account: {type: troupe.demo.Account}
