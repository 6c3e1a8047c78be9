# A cluster across hosts, on a private network. Every host has this file, and says who it is:
#   troupe node hosts.yaml --set node.advertise=node2.internal:2551 --set node.zone=b
name: shop
node:
  listen: 0.0.0.0:2551
  advertise: node1.internal:2551
  http: 127.0.0.1:8551
  insecure: true # Nodes talk in plain text, and trust whoever reaches port 2551.
  data_dir: /var/lib/troupe
  roles: [backend]
  zone: a
  version: 1.0.0 # Raise it with each release, so that a rolling update moves each shard once.
cluster:
  seeds: [node1.internal:2551, node2.internal:2551, node3.internal:2551]
  # Or, where one name has the address of every seed:
  # seed_dns: seeds.internal:2551
  # seed_count: 3
  min_members: 3
entities:
  counter: {type: troupe.demo.Counter, role: backend}
