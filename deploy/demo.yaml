# The cluster of `make demo`. To run it yourself:
#   troupe up deploy/demo.yaml --nodes 3
name: demo
node:
  listen: 127.0.0.1:2551
  http: 127.0.0.1:8551
  roles: [backend]
cluster:
  seeds: [127.0.0.1:2551, 127.0.0.1:2552, 127.0.0.1:2553]
journal:
  url: sqlite:data/journal.db
actors:
  echo: {type: troupe.demo.Echo}
entities:
  counter: {type: troupe.demo.Counter}
  account: {type: troupe.demo.Account}
