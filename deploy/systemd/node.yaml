# /etc/troupe/node.yaml, the same on every host. The variables come from troupe.service and
# /etc/default/troupe.
name: shop
node:
  listen: 0.0.0.0:2551
  advertise: ${TROUPE_HOST}:2551
  http: 127.0.0.1:8551
  data_dir: /var/lib/troupe
  zone: ${TROUPE_ZONE:-default}
tls: {ca: tls/ca.crt, cert: tls/node.crt, key: tls/node.key}
gateway:
  token_file: tls/token # Keeps the host's other users off the HTTP port.
cluster:
  seeds: [node1.internal:2551, node2.internal:2551, node3.internal:2551]
journal:
  url: ${TROUPE_JOURNAL}
entities:
  counter: {type: troupe.demo.Counter}
  account: {type: troupe.demo.Account}
