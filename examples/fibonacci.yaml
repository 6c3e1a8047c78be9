# A balancing pool of three, on its own threads, that takes the smallest job first.
#   troupe node examples/fibonacci.yaml
#   troupe ask /user/fib troupe.demo.Compute '{"n": 10}'
name: fibonacci
dispatchers:
  math: {parallelism_min: 3, parallelism_max: 3, throughput: 1}
actors:
  fib:
    type: troupe.demo.Fibonacci
    router: {strategy: balancing, pool: 3}
    dispatcher: math
    mailbox: {priority: troupe.demo.SmallestFirst}
