# The file of each pod. The variables come from statefulset.yaml.
name: shop
node:
  listen: 0.0.0.0:2551
  advertise: ${POD_IP}:2551
  http: 0.0.0.0:8551
  data_dir: /var/lib/troupe
  drain: 5s # Lets the Service stop sending before the gateway closes.
tls: {ca: tls/ca.crt, cert: tls/node.crt, key: tls/node.key}
gateway:
  token_file: tls/token
cluster:
  seed_dns: troupe-peers.${POD_NAMESPACE}.svc:2551
  seed_count: 3 # Keep it equal to the StatefulSet's replicas.
journal:
  url: redis://troupe-redis:6379
entities:
  counter: {type: troupe.demo.Counter}
  account: {type: troupe.demo.Account}
