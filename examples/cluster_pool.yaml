# /user/workers deploys one routee on each node with the role `crawler`, up to ten, and uses them in turn.
#   troupe up examples/cluster_pool.yaml --nodes 3
#   troupe ask /user/workers troupe.demo.Ping
name: crawl
node:
  roles: [crawler]
actors:
  workers:
    type: troupe.demo.Echo
    router:
      strategy: round_robin
      cluster: {roles: [crawler], max_routees: 10, max_per_node: 1}
