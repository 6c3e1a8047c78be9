name: ${FUZZED_NAME:-shop}
x-counter: &counter {type: troupe.demo.Counter}
node: {listen: "127.0.0.1:2551", http: "[::1]:8551", roles: [a, b], memory_budget: 1.5GiB, drain: 5s}
cluster: {seeds: ["localhost:2551"], min_members: "2", drop_after: 1m30s}
gateway: {max_body: 64KiB}
dispatchers: {slow: {}}
actors:
  echo: {type: troupe.demo.Echo, mailbox: {capacity: 10}, supervision: {}}
  fib: {type: troupe.demo.Fibonacci, router: {strategy: balancing, pool: 3}}
deployment:
  /user/echo/*: {dispatcher: slow}
entities:
  counter: {<<: *counter, shards: 16, passivate_after: 2m}
singletons:
  tally: *counter
