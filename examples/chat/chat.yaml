# example_chat up examples/chat/chat.yaml --nodes 3
name: chat
node:
  listen: 127.0.0.1:2551
  http: 127.0.0.1:8551
cluster:
  seeds: [127.0.0.1:2551, 127.0.0.1:2552, 127.0.0.1:2553]
actors:
  lobby: {type: chat.Lobby}
entities:
  room: {type: chat.Room}
