# /user/apis sends each message to /user/api on the three oldest nodes with the role `crawler`.
#   troupe up examples/cluster_group.yaml --nodes 4
#   troupe tell /user/apis troupe.demo.Add '{"amount": 1}'
name: crawl
node:
  roles: [crawler]
actors:
  api: {type: troupe.demo.Counter}
  apis:
    router:
      strategy: broadcast
      paths: [/user/api]
      cluster: {roles: [crawler], max_routees: 3}
